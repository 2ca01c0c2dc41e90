"""Streams Parquet files that are larger than memory, and times that beside the work in memory.

    make large-data ARGS="--gigabytes 8"    # streaming, under a cap on memory
    make large-data ARGS=--dask             # one worker, two, and one that is killed

The files are written to a temporary folder. The cap is on resident memory, as Linux counts it.
"""

import argparse
import itertools
import os
import resource
import signal
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import pyarrow.dataset
from calibration_rows import print_header, print_row
from permutant import importance
from sklearn.linear_model import Ridge

N_COLUMNS, FILE_ROWS = 20, 400_000
SLOPES = np.geomspace(1, 0.01, N_COLUMNS)
MODELS = {"lightgbm": partial(lightgbm.LGBMRegressor, n_estimators=30, verbose=-1), "ridge": Ridge}
FRUGAL = {"batch_readahead": 1, "fragment_readahead": 1, "use_threads": False}
READERS = {
    "polars": lambda folder: pl.scan_parquet(folder / "*.parquet"),
    "pyarrow": pyarrow.dataset.dataset,
}


def make_rows(seed, part=0, n_parts=1):
    """Return one of several equal ranges of x0, which is uniform, with other random columns."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, size=(N_COLUMNS, FILE_ROWS))
    X[0] = (np.sort(X[0]) + 1 + 2 * part) / n_parts - 1 if n_parts > 1 else X[0]
    y = SLOPES @ X + X[0] * X[1] + rng.uniform(-1, 1, FILE_ROWS)
    return pl.DataFrame({f"x{at}": column for at, column in enumerate(X)} | {"y": y})


def write_files(folder, gigabytes, *, is_sorted):
    folder.mkdir(exist_ok=True)
    count = round(gigabytes * 1e9 / (8 * (N_COLUMNS + 1) * FILE_ROWS))
    for part in range(count):
        rows = make_rows(1 + part, part, count) if is_sorted else make_rows(1 + part)
        path = folder / f"{part:05}.parquet"
        rows.write_parquet(path, compression="snappy", row_group_size=FILE_ROWS // 4)
    return count * FILE_ROWS


def fit(name):
    rows = make_rows(0).head(20_000)
    return MODELS[name]().fit(rows.drop("y"), rows["y"])


def timed(function):
    """Return the result, the seconds on the clock, and those of the processor."""
    started = time.perf_counter(), time.process_time()
    result = function()
    return result, np.subtract((time.perf_counter(), time.process_time()), started)


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def end_beyond(cap):
    """Watch the resident memory. A limit on addresses would count what allocators never touch."""
    while peak_gigabytes() <= cap:
        time.sleep(0.1)
    print(f"The process took more than {cap} GB.", flush=True)
    os._exit(1)


def measure(model_name, reader, folders, cap):
    """Run in a fresh process, which ends if it exceeds the cap."""
    threading.Thread(target=end_beyond, args=[cap], daemon=True).start()
    model, (frame, shuffled) = fit(model_name), map(READERS[reader], folders)
    batches = frame.collect_batches if reader == "polars" else partial(frame.to_batches, **FRUGAL)
    n_rows, reading = timed(lambda: sum(map(len, batches())))
    result, streaming = timed(lambda: importance(model, frame, "y", random_state=0))
    peak = peak_gigabytes()
    rows = pl.read_parquet(sorted(folders[0].iterdir())[:: -(-n_rows // FILE_ROWS // 3)])
    X = rows.drop("y") if reader == "polars" else rows.drop("y").to_arrow()
    working = timed(lambda: importance(model, X, rows["y"], groups=False))[1] * n_rows / len(rows)
    other = importance(model, shuffled, "y", random_state=1)
    gaps = np.abs(result.importances_mean - other.importances_mean)
    gaps = gaps[gaps > 0] / np.hypot(result.standard_error, other.standard_error)[gaps > 0]
    times = (f"{clock:.1f} ({busy:.1f})" for clock, busy in (reading, working, streaming))
    ratio = "{:.2f} ({:.2f})".format(*streaming / (reading + working))
    print_row(model_name, reader, *times, ratio, f"{peak:.2f}", f"{gaps.max():.1f}")


def under_a_cap(folder, options):
    folders = folder / "sorted", folder / "shuffled"
    n_rows = write_files(folders[0], options.gigabytes, is_sorted=True)
    write_files(folders[1], min(options.gigabytes, 0.5), is_sorted=False)
    size = sum(path.stat().st_size for path in folders[0].iterdir()) / 1e9
    print(f"{n_rows:,} rows in {size:.1f} GB, sorted by x0, under a cap of {options.cap} GB.")
    print("Seconds are by the clock (and of the processor). The gap is to shuffled rows.")
    print_header(
        *("Model", "Reader", "Reading", "In memory, scaled", "Streamed", "Ratio (target 1.5)"),
        *("Peak GB", "Largest gap in errors"),
    )
    for case in itertools.product(options.models, options.readers):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(measure, *case, folders, options.cap).result()


def on_dask(folder, gigabytes):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    n_rows, model = write_files(folder, gigabytes, is_sorted=True), fit("lightgbm")
    run = partial(importance, model, y="y", random_state=0, n_jobs=1)
    frame, results = dd.read_parquet(folder), []
    print(f"{n_rows:,} rows in {frame.npartitions} partitions.")
    print_header("Workers", "Seconds", "Speed-up (target 1.6)", "Same numbers")
    settings = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster) as client:
        for n_workers, loses_one in [(1, False), (2, False), (2, True)]:
            cluster.scale(n_workers)
            client.wait_for_workers(n_workers)
            # A new worker's first tasks also load the libraries.
            run(frame.partitions[:4])
            if loses_one:
                worker = min(client.run(os.getpid).values())
                threading.Timer(results[-1][1] / 2, os.kill, (worker, signal.SIGKILL)).start()
            result, (seconds, _) = timed(lambda: run(frame))
            results.append((result, seconds))
            is_same = np.array_equal(result.interval(), results[0][0].interval())
            name = "2, one killed midway" if loses_one else n_workers
            print_row(name, f"{seconds:.1f}", f"{results[0][1] / seconds:.2f}", is_same)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1, help="the size of the files")
    parser.add_argument("--cap", type=float, default=2, help="gigabytes of memory")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--readers", nargs="+", choices=READERS, default=list(READERS))
    parser.add_argument("--dask", action="store_true", help="time a local cluster instead")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.dask:
            on_dask(Path(folder), options.gigabytes)
        else:
            under_a_cap(Path(folder), options)


if __name__ == "__main__":
    main()
