"""The ResNet-50 pipeline of `augsuite decode` beside the installed peers: same files, same cores, interleaved rounds.

    python benchmarks/rn50_peers.py [-g cpu|gpu] [-i DIR] [-j THREADS] [-b BATCH] [-t IMAGES] [--rounds N]
    python benchmarks/rn50_peers.py --write DIR      # only make the pictures

On the host the peers are DALI's graph and dynamic mode. On a GPU they are nvImageCodec, which only decodes, and
torchvision. Each contender has a process of its own, so that one's failure spares the rest. All are confined to the
same -j cores, whatever threads they start. Reading the files is timed, unless a row says "from memory".
"""

import argparse
import functools
import itertools
import multiprocessing
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from PIL import Image

from augsuite.cli.flags import positive
from augsuite.decode.pipeline import MULTIPLIER, OFFSET, SIZE, GpuDevice, HostDevice, Pipeline, RandomCrops, loaders_for
from augsuite.decode.plan import default_decoder

PICTURES, HEIGHT, WIDTH = 128, 375, 500
MOST_FILES = 4096  # so that all contenders go round the same ones, and find them in the page cache
PATIENCE_S = 300
STD = [1 / each for each in MULTIPLIER]
MEAN = [-offset * std for offset, std in zip(OFFSET, STD, strict=True)]
CROP = {"random_area": [0.08, 1.0], "random_aspect_ratio": [3 / 4, 4 / 3], "num_attempts": 10}


class Task(NamedTuple):
    paths: list[str]
    device: str
    threads: int
    batch_size: int
    batches: int  # in a round

    def files(self, number: int) -> list[str]:
        return [
            self.paths[i % len(self.paths)] for i in range(number * self.batch_size, (number + 1) * self.batch_size)
        ]


Round: TypeAlias = Callable[[int], None]  # does `Task.batches` batches from this one on, and waits for the GPU
Ways: TypeAlias = dict[str, Round]  # by their settings; the fastest is timed


def write_pictures(folder: Path) -> None:
    """As large as ImageNet's typical file, and with a photograph's spectrum, so that they take as long to decode."""
    rng = np.random.default_rng(0)
    frequency = np.hypot(np.fft.fftfreq(HEIGHT)[:, None], np.fft.rfftfreq(WIDTH))
    frequency[0, 0] = np.inf

    def field(falloff: float) -> Any:
        values = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((HEIGHT, WIDTH))) / frequency**falloff, (HEIGHT, WIDTH))
        return values / values.std()

    folder.mkdir(parents=True, exist_ok=True)
    for number in range(PICTURES):
        pixels = 118 + 50 * field(1.2)[..., None] + 20 * np.dstack([field(1.6) for _ in range(3)])
        picture = Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))
        picture.save(folder / f"noise_{number:03}.jpg", quality=90, subsampling="4:2:0")


def augprim(task: Task, seed: int | None) -> Ways:
    """With the defaults of `augsuite decode`."""
    decoder = default_decoder(task.device)
    loaders = loaders_for(decoder, task.threads, task.batch_size, task.batches)
    device = GpuDevice(0) if task.device == "gpu" else HostDevice()
    pipeline = Pipeline(
        task.paths, task.batch_size, device, decoder=decoder, seed=seed, threads=task.threads, loaders=loaders
    )

    def run(first: int) -> None:
        for _ in pipeline.batches(range(first, first + task.batches)):
            pass

    return {f"{decoder}, {loaders} loaders": run}


def dali_transforms(dali: Any, files: Any, mirror: Any) -> Any:
    from nvidia.dali import types

    crops = dali.decoders.image_random_crop(files, device="cpu", output_type=types.RGB, **CROP)
    resized = dali.resize(crops, resize_y=SIZE[0], resize_x=SIZE[1])
    return dali.crop_mirror_normalize(
        resized, dtype=types.FLOAT16, output_layout="CHW", crop=SIZE, mean=MEAN, std=STD, mirror=mirror
    )


def dali_graph(task: Task) -> Ways:
    from nvidia.dali import fn, pipeline_def

    @pipeline_def(batch_size=task.batch_size, num_threads=task.threads, device_id=None, seed=0)
    def rn50() -> Any:
        files, _ = fn.readers.file(files=task.paths)
        return dali_transforms(fn, files, fn.random.coin_flip())

    pipeline = rn50()

    def run(_: int) -> None:
        for _ in range(task.batches):
            pipeline.run()

    return {"": run}


def dali_dynamic(task: Task) -> Ways:
    import nvidia.dali.experimental.dynamic as ndd

    ndd.set_num_threads(task.threads)
    whole_batches = range(-(-len(task.paths) // task.batch_size))  # or an epoch's last one would be short
    reader = ndd.readers.File(files=[path for number in whole_batches for path in task.files(number)])
    batches = itertools.chain.from_iterable(reader.next_epoch(batch_size=task.batch_size) for _ in itertools.count())

    def run(_: int) -> None:
        for _ in range(task.batches):
            files, _ = next(batches)
            dali_transforms(ndd, files, ndd.random.coin_flip(batch_size=task.batch_size)).evaluate()

    return {"": run}


def nvimgcodec(task: Task, from_memory: bool) -> Ways:
    import cupy
    from nvidia import nvimgcodec as codec

    kinds = codec.BackendKind
    contents = {path: Path(path).read_bytes() for path in task.paths} if from_memory else {}

    def way(engine_share: float | None, loaders: int) -> Round:
        @functools.cache
        def loader(_: int) -> tuple[Any, Any]:
            engine = [codec.Backend(kinds.HW_GPU_ONLY, load_hint=engine_share)] if engine_share else []
            backends = [*engine, codec.Backend(kinds.HYBRID_CPU_GPU)] if engine else None
            decoder = codec.Decoder(device_id=0, max_num_cpu_threads=task.threads // loaders, backends=backends)
            return decoder, cupy.cuda.Stream(non_blocking=True)

        def work(first: int, index: int) -> None:
            decoder, stream = loader(index)
            for number in range(first + index, first + task.batches, loaders):
                if from_memory:
                    images = decoder.decode([contents[path] for path in task.files(number)], cuda_stream=stream.ptr)
                else:
                    images = decoder.read(task.files(number), cuda_stream=stream.ptr)
                if len(images) != task.batch_size or any(image is None for image in images):
                    raise RuntimeError("a picture was not decoded")
            stream.synchronize()

        pool = ThreadPoolExecutor(loaders)

        def run(first: int) -> None:
            list(pool.map(functools.partial(work, first), range(loaders)))

        return run

    shares = {"default back ends": None, "engine 30 %": 0.3, "JPEG engine": 1}
    counts = [loaders for loaders in (1, 4) if task.threads % loaders == 0]
    return {f"{name}, {n} decoders": way(share, n) for name, share in shares.items() for n in counts}


def torchvision(task: Task) -> Ways:
    import torch
    from torchvision import io
    from torchvision.transforms.v2 import functional

    torch.set_num_threads(task.threads)
    device = "cuda" if task.device == "gpu" else "cpu"
    multiplier, offset = (torch.tensor(each, device=device).view(3, 1, 1) for each in (MULTIPLIER, OFFSET))
    reader = ThreadPoolExecutor(1)

    def run(first: int) -> None:
        numbers = range(first, first + task.batches)
        read = reader.map(lambda number: [io.read_file(path) for path in task.files(number)], numbers)
        for number, files in zip(numbers, read, strict=True):
            images = io.decode_jpeg(files, io.ImageReadMode.RGB, device=device)
            draw = RandomCrops(0, number, len(images))
            crops = draw.crops(np.array([image.shape[1:] for image in images])).tolist()
            resized = torch.stack(
                [
                    functional.resized_crop(image, y, x, height, width, list(SIZE), antialias=True)
                    for image, (x, y, width, height) in zip(images, crops, strict=True)
                ]
            )
            mirrors = torch.from_numpy(draw.mirrors).to(device).view(-1, 1, 1, 1)
            output = torch.addcmul(offset, torch.where(mirrors, resized.flip(-1), resized), multiplier).half()
        output[0, 0, 0, 0].item()

    return {"": run}


OURS = "augprim rn50"
CONTENDERS: dict[str, dict[str, Callable[[Task], Ways]]] = {
    "cpu": {
        OURS: functools.partial(augprim, seed=0),
        "DALI rn50, graph": dali_graph,
        "DALI rn50, dynamic": dali_dynamic,
    },
    "gpu": {
        OURS: functools.partial(augprim, seed=0),
        "augprim, decode only": functools.partial(augprim, seed=None),
        "nvImageCodec, decode only": functools.partial(nvimgcodec, from_memory=False),
        "nvImageCodec, decode only, from memory": functools.partial(nvimgcodec, from_memory=True),
        "torchvision rn50": torchvision,
    },
}


def seconds(run: Round, first: int, task: Task) -> float:
    """DALI works ahead, so its round starts with batches in hand. It ends when the process has made up for them."""
    start = time.perf_counter()
    run(first)
    end, spent = time.perf_counter(), time.process_time()
    while task.device == "cpu" and time.perf_counter() - end < 0.05:
        time.sleep(0.002)
        before, spent = spent, time.process_time()
        if spent - before > 0.001:
            end = time.perf_counter()
    return end - start


def serve(pipe: Connection, name: str, task: Task) -> None:
    """Sends the chosen settings, then the seconds of each round that it is asked for. An exception ends it."""
    try:
        ways, trials, errors = CONTENDERS[task.device][name](task), {}, []
        for settings, run in ways.items():
            try:
                trials[settings] = min(seconds(run, 0, task) for _ in range(2 if len(ways) > 1 else 1))
            except Exception as error:
                print(f"{name}, {settings}: {error!r}", flush=True)
                errors.append(error)
        if not trials:
            raise errors[0]
        best = min(trials, key=trials.__getitem__)
        print(f"{name} is ready", flush=True)
        pipe.send(best)
        while True:
            pipe.send(seconds(ways[best], pipe.recv(), task))
    except Exception as error:
        pipe.send(RuntimeError(f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"))


class Contender:
    def __init__(self, name: str, task: Task) -> None:
        self.name, self.failure = name, ""
        self.rates: list[float] = []
        self._images = task.batches * task.batch_size
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(theirs, name, task), daemon=True)
        self._process.start()
        theirs.close()
        self.settings = self._answer(None)

    def run_round(self, first: int) -> None:
        if not self.failure and (spent := self._answer(first)):
            self.rates.append(self._images / spent)

    def stop(self) -> None:
        self._process.kill()
        self._process.join()

    def _answer(self, question: int | None) -> Any:
        try:
            if question is not None:
                self._pipe.send(question)
            answer = self._pipe.recv() if self._pipe.poll(PATIENCE_S) else RuntimeError("it hangs")
        except (EOFError, OSError):
            answer = RuntimeError("its process died")
        if not isinstance(answer, RuntimeError):
            return answer
        self.failure = str(answer)
        self.stop()
        return None


def race(task: Task, rounds: int) -> list[Contender]:
    contenders = [Contender(name, task) for name in CONTENDERS[task.device]]
    order = random.Random(0)
    for number in range(1, rounds + 1):
        for contender in order.sample(contenders, len(contenders)):
            contender.run_round(number * task.batches)  # new crops each time, as in training
    for contender in contenders:
        contender.stop()
    return contenders


def print_table(contenders: list[Contender]) -> None:
    ours = contenders[0]
    print(f"{'':40}{'images/s':>9}{'slowest':>9}{'fastest':>9}{'ours/it':>9}  settings")
    for each in contenders:
        if each.failure:
            print(f"{each.name:40}not timed: {each.failure}")
            continue
        ratio = "" if ours.failure else f"{statistics.median(np.divide(ours.rates, each.rates)):.2f}x"
        rates = "".join(f"{pick(each.rates):9.0f}" for pick in (statistics.median, min, max))
        print(f"{each.name:40}{rates}{ratio:>9}  {each.settings}")
    print("images/s is the median of the rounds, and ours/it the median of their ratios.")


def main() -> int:
    cores = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add(
        "-i",
        dest="inputs",
        type=Path,
        metavar="DIR",
        help=f"up to {MOST_FILES} JPEGs (default: 128 made up, of ImageNet's size)",
    )
    add("-g", dest="device", choices=list(CONTENDERS), default="cpu")
    add("-j", dest="threads", type=positive, default=len(cores), help="default: all cores")
    add("-b", dest="batch_size", type=positive, help="default: 32; on a GPU 256")
    add("-t", dest="images", type=positive, help="in a round (default: 4 batches a thread; on a GPU 48 batches)")
    add("--rounds", type=positive, default=9)
    add("--write", type=Path, metavar="DIR", help="put the made-up pictures there, and time nothing")
    flags = parser.parse_args()
    if flags.write:
        write_pictures(flags.write)
        return 0
    if flags.threads > len(cores):
        parser.error(f"-j {flags.threads} is more than the {len(cores)} cores")
    os.sched_setaffinity(0, cores[: flags.threads])
    on_gpu = flags.device == "gpu"
    batch_size = flags.batch_size or (256 if on_gpu else 32)
    batches = max(flags.images // batch_size, 1) if flags.images else 48 if on_gpu else 4 * flags.threads

    with tempfile.TemporaryDirectory() as scratch:
        if flags.inputs is None:
            write_pictures(Path(scratch))
        folder = flags.inputs or Path(scratch)
        paths = sorted(str(path) for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
        del paths[MOST_FILES:]
        if not paths:
            parser.error(f"{folder} has no JPEG files")
        size = statistics.fmean(map(os.path.getsize, paths)) / 1e3
        print(f"{len(paths)} files of {size:.0f} KB on average; {flags.device}, {flags.threads} cores")
        print(f"{flags.rounds} rounds of {batches} batches of {batch_size}", flush=True)
        contenders = race(Task(paths, flags.device, flags.threads, batch_size, batches), flags.rounds)
    print_table(contenders)
    return 1 if contenders[0].failure else 0


if __name__ == "__main__":
    raise SystemExit(main())
