"""Speed and memory of `extract`, on simulated interviews. Needs Linux, to pin work to cores."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RECORDINGS = 24
TURNS = 24  # about four minutes
SAMPLE_RATE = 16000
REPEATS = 3


def run(seed: int) -> list[dict]:
    """Return each comparison's ratio. Every timing is a fresh process, the best of a few."""
    sys.path.insert(0, str(ROOT))
    from examples.from_recordings.make_corpus import make_corpus

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        make_corpus(folder, RECORDINGS // 2, TURNS, SAMPLE_RATE, seed)
        return _f0(folder) + _counts(folder)


def _f0(folder: Path) -> list[dict]:
    cases = {"praat": ("praat", 1), "one": ("f0", 1)}
    if len(os.sched_getaffinity(0)) > 1:
        cases["two"] = ("f0", 2)
    best = _best_of({name: (*case, folder, RECORDINGS) for name, case in cases.items()})
    few = _measure("f0", 1, folder, RECORDINGS // 8)
    praat, one = best["praat"]["seconds"], best["one"]["seconds"]
    corpus = f"{RECORDINGS} simulated recordings of 4 minutes at 16 kHz"
    results = [
        _result(
            "extract f0 on one core, time against Praat's tracking alone",
            one / praat,
            "at most 1.15",
            f"{corpus}: {one:.1f} s, against {praat:.1f} s to read, resample and track them",
        ),
        _result(
            "extract f0, peak memory for eight times the recordings",
            best["one"]["megabytes"] / few["megabytes"],
            "about 1",
            f"{best['one']['megabytes']:.0f} MB against {few['megabytes']:.0f} MB",
        ),
    ]
    if "two" in best:
        two = best["two"]["seconds"]
        detail = f"{corpus}: {two:.1f} s against {one:.1f} s, with the workers' start-up"
        results.append(
            _result("extract f0, speed on two cores against one", one / two, "at least 1.7", detail)
        )
    return results


def _counts(folder: Path) -> list[dict]:
    copies, originals = folder / "transcripts", sorted(folder.glob("*.TextGrid"))
    copies.mkdir()
    for number in range(2000):
        (copies / f"{number}.TextGrid").write_bytes(originals[number % RECORDINGS].read_bytes())
    best = _best_of({size: ("counts", 1, copies, size) for size in (200, 2000)})
    few, many = best[200]["seconds"], best[2000]["seconds"]
    detail = f"2,000 simulated TextGrids in {many:.2f} s, 200 in {few:.2f} s, on one core"
    return [
        _result(
            "extract counts, time for ten times the transcripts", many / few, "at most 11", detail
        )
    ]


def _result(work: str, measured: float, target: str, detail: str) -> dict:
    return {"work": work, "measured": round(measured, 2), "target": target, "detail": detail}


def _best_of(cases: dict) -> dict:
    # The cases take turns, so that a busy spell on the machine falls on all of them.
    rounds = [{name: _measure(*case) for name, case in cases.items()} for _ in range(REPEATS)]
    return {
        name: min((own[name] for own in rounds), key=lambda one: one["seconds"]) for name in cases
    }


def _measure(*case: object) -> dict:
    command = [sys.executable, __file__, *map(str, case)]
    environment = os.environ | {"TQDM_DISABLE": "1", "OMP_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output(command, env=environment))


def _child(work: str, cores: int, folder: Path, n_files: int) -> dict:
    # Praat tracks on several threads, so only pinning holds it to one core.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    import parselmouth

    from bayes_fvc.data.files import write_frame
    from bayes_fvc.features.counts import extract_counts
    from bayes_fvc.features.f0 import extract_f0
    from bayes_fvc.features.f0_settings import F0Settings
    from bayes_fvc.parallel import workers

    files = sorted(folder.glob("*.TextGrid" if work == "counts" else "*.wav"))[:n_files]
    start = time.perf_counter()
    if work == "praat":
        settings = F0Settings()
        for path in files:
            parselmouth.Sound(str(path)).resample(8000, 50).to_pitch_ac(
                time_step=0.01,
                pitch_floor=settings.floor,
                pitch_ceiling=settings.ceiling,
                voicing_threshold=settings.voicing_threshold,
            )
    else:
        extract = extract_counts if work == "counts" else extract_f0
        with workers(cores):
            write_frame(extract(files, tier="subject").complete_table(), folder / "table.csv")
    seconds = time.perf_counter() - start
    # Unlike getrusage, this peak does not start from the parent's.
    status = Path("/proc/self/status").read_text()
    return {"seconds": seconds, "megabytes": int(status.split("VmHWM:")[1].split()[0]) / 1000}


if __name__ == "__main__":
    work, cores, folder, n_files = sys.argv[1:]
    print(json.dumps(_child(work, int(cores), Path(folder), int(n_files))))
