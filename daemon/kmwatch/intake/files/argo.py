"""Argo profiles in netCDF: one row for each level, with the values as measured and not as later adjusted."""

from dataclasses import replace

import numpy as np
import polars as pl

from kmwatch.errors import MissingExtraError, UserError
from kmwatch.intake.files.sheet import LINE, Sheet

SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")

_SECONDS_FROM_1950_TO_1970 = 631_152_000


def read_argo(content: bytes) -> Sheet:
    try:
        import netCDF4
    except ImportError:
        raise MissingExtraError("a netCDF file", "netcdf") from None
    try:
        with netCDF4.Dataset("profiles", memory=content) as dataset:
            # Values outside the valid range are just what the checks should see, so only the fill value is missing.
            dataset.set_auto_maskandscale(False)
            found = dataset.variables
            if not {"JULD", "PRES", "PLATFORM_NUMBER"} <= found.keys() or "N_LEVELS" not in found["PRES"].dimensions:
                raise UserError("the only netCDF files that can be read are Argo profiles")
            measured = [name for name in found if f"{name}_QC" in found and found[name].shape == found["PRES"].shape]
            arrays = {
                name: np.where(found[name][:] == found[name].getncattr("_FillValue"), np.nan, found[name][:])
                for name in ("JULD", *measured)
                if not name.endswith("_ADJUSTED")
            }
            units = {name.lower(): getattr(found[name], "units", "") for name in measured}
            floats = [row.tobytes().decode("latin-1").strip(" \0") for row in found["PLATFORM_NUMBER"][:]]
    except (OSError, RuntimeError) as error:
        raise UserError(f"the netCDF file is damaged: {error}") from None

    seconds = np.round(arrays.pop("JULD") * 86_400) - _SECONDS_FROM_1950_TO_1970
    profile, level = np.nonzero(~np.isnan(np.stack(list(arrays.values()))).all(axis=0))
    columns = {"time": seconds[profile], "station": np.array(floats)[profile]}
    columns |= {name.lower(): values[profile, level] for name, values in arrays.items()}
    # By way of text, a 32-bit 29.453 stays 29.453.
    cells = pl.DataFrame(columns, nan_to_null=True).cast(pl.String)
    return replace(Sheet.of([cells.with_row_index(LINE, 1)]), units=units, depth="pres")
