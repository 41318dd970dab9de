"""Grids of runs, on this machine or a Dask cluster."""
