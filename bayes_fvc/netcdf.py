"""Versioned, checksummed netCDF files. They hold data only: opening one runs no code from it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bayes_fvc.errors import RefusalError
from bayes_fvc.provenance import digest, to_json

FORMAT = 3
# netCDF-4's own lossless compression, which its readers undo unasked.
_COMPRESSED, _WORTH_COMPRESSING = {"zlib": True, "complevel": 1, "shuffle": True}, 10_000


def stamped(tree: xr.DataTree, content: str, metadata: dict[str, Any]) -> xr.DataTree:
    """Give a tree its kind of content, format number, metadata and checksum."""
    tree.attrs = {"content": content, "format": FORMAT, "metadata": to_json(metadata)}
    tree.attrs["sha256"] = _checksum(tree)
    return tree


def save_tree(tree: xr.DataTree, path: str | Path) -> None:
    """Write a stamped tree, to a path that an `Output` gave."""
    encoding = {
        node.path: {
            name: _COMPRESSED
            for name, array in node.data_vars.items()
            if array.dtype.kind in "fi" and array.size >= _WORTH_COMPRESSING
        }
        for node in tree.subtree
    }
    tree.to_netcdf(path, engine="h5netcdf", encoding=encoding)


def content_of(path: Path) -> object:
    """Return the kind of content that a netCDF file says it has, without reading its data."""
    with xr.open_dataset(path, engine="h5netcdf") as root:
        return root.attrs.get("content")


def load_tree(path: str | Path, content: str) -> tuple[xr.DataTree, dict[str, Any]]:
    """Read a tree and its metadata, or say why the file cannot be trusted."""
    if not Path(path).is_file():
        raise RefusalError(f"There is no file {path}.")
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
    except Exception as error:  # HDF5 reports damage through many kinds of exception
        raise RefusalError(
            f"{path} is damaged, or is not a {content} file of bayes-fvc. "
            "Restore it or make it again."
        ) from error
    if (found := tree.attrs.get("content")) != content:
        what = f"a {found} file" if found else "not from bayes-fvc"
        raise RefusalError(f"{path} is {what}, and a {content} file is needed here.")
    number = tree.attrs.get("format")
    if isinstance(number, int | np.integer) and number > FORMAT:
        raise RefusalError(
            f"{path} has format {number}, which is newer than format {FORMAT} of this bayes-fvc. "
            "Upgrade bayes-fvc to open it."
        )
    if tree.attrs.get("sha256") != _checksum(tree):
        raise RefusalError(
            f"{path} is damaged or was edited: its checksum does not match. "
            "Restore it or make it again."
        )
    return tree, json.loads(tree.attrs["metadata"])


def _checksum(tree: xr.DataTree) -> str:
    arrays = []
    for node in sorted(tree.subtree, key=lambda each: each.path):
        dataset = node.to_dataset(inherit=False)
        attrs = [f"{key}={dataset.attrs[key]}" for key in sorted(dataset.attrs) if key != "sha256"]
        arrays.append(np.array([node.path, *attrs]))
        arrays += [dataset[name].to_numpy() for name in sorted(dataset.variables, key=str)]
    return digest(arrays)
