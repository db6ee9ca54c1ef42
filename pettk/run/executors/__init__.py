"""Where tasks run: in this process, on worker processes, or on Dask."""
