"""What the shipped settings keep for a daemon that is away."""

from tests.servers import wait_for
from tests.service.messages import reading


def test_readings_at_qos_0_wait_for_the_daemon_even_across_a_restart_of_the_broker(mosquitto, daemon):
    watch = daemon()
    watch.stop()
    with mosquitto.collect("stations/#") as witness:  # at QoS 0, nothing else says that the broker has them
        mosquitto.publish([reading("weir", number, ph=7) for number in range(20)], qos=0)
        wait_for(lambda: len(witness.messages) == 20, "the broker")
    mosquitto.stop()
    mosquitto.start()
    watch.start().wait_for_readings(20, timeout=20)
