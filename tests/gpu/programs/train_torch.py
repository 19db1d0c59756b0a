"""A PyTorch training job for the GPU check. It exits with 77 where it cannot run."""

import argparse
import sys

# As in workload.h.
EXIT_UNAVAILABLE = 77
STAMP_BYTES = 7000

STEPS = 16
WIDTH = 64
BATCH = 256


def unavailable(reason: str) -> SystemExit:
    print(reason, file=sys.stderr)
    return SystemExit(EXIT_UNAVAILABLE)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exit-status", type=int, default=0)
    parser.add_argument(
        "--reference",
        nargs=3,
        metavar=("FIRST", "LAST", "TRACE"),
        help="record these steps with torch.profiler, as the truth to compare with",
    )
    return parser.parse_args()


def import_torch():
    try:
        import torch
    except ImportError as error:
        raise unavailable(f"{sys.executable} has no PyTorch; set PYTHON to one that has") from error
    if not torch.cuda.is_available():
        raise unavailable(f"PyTorch {torch.__version__} cannot use the GPU")
    return torch


def main() -> int:
    arguments = parse_arguments()
    torch = import_torch()
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, WIDTH)
    ).cuda()
    optimizer = torch.optim.AdamW(model.parameters())

    def train(steps: range) -> None:
        for step in steps:
            batch = torch.randn(BATCH, WIDTH).cuda()
            loss = torch.nn.functional.mse_loss(model(batch), batch.flip(1))
            # The stamp sits mid-step, where no choice of boundary can move it to another.
            torch.zeros(STAMP_BYTES + step, dtype=torch.uint8).cuda()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            print(f"step {step:2}  loss {loss.item():.4f}")

    if arguments.reference:
        first, last, trace = arguments.reference
        recorded = range(int(first), int(last) + 1)
        train(range(1, recorded.start))
        with torch.profiler.profile() as profiler:
            train(recorded)
        profiler.export_chrome_trace(trace)
        train(range(recorded.stop, STEPS + 1))
    else:
        train(range(1, STEPS + 1))
    return int(arguments.exit_status)


if __name__ == "__main__":
    sys.exit(main())
