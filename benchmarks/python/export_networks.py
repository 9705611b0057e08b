"""Exports torchvision's and timm's classifiers to ONNX with seeded random weights, so that nothing is downloaded.

Each NAME.onnx comes with NAME.input.npy, and NAME.output.npy from ONNX Runtime. A name that ends in -dynamo goes
through PyTorch's newer exporter, with a symbolic batch and the weights in a side file.
"""

import argparse
import subprocess
import warnings
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime
import timm
import torch
import torchvision
from torch import nn

DYNAMO = "-dynamo"


def create(name: str) -> tuple[nn.Module, int]:
    """The network, and the side of its images."""
    if name in torchvision.models.list_models():
        # As torchvision sets up these two when it loads trained weights.
        is_google = name in ("googlenet", "inception_v3")
        options = {"aux_logits": False, "transform_input": True, "init_weights": False} if is_google else {}
        return torchvision.models.get_model(name, **options), 299 if name == "inception_v3" else 224
    network = timm.create_model(name)
    return network, network.pretrained_cfg["input_size"][-1]


def make_images(count: int, side: int) -> torch.Tensor:
    """Noise at every scale, since white noise averages out to the same features in every image."""
    octaves = [nn.functional.interpolate(torch.randn(count, 3, n, n), side) for n in (1, 3, 9, 27, 81, side)]
    return torch.stack(octaves).sum(0) / len(octaves) ** 0.5


def calibrate_weights(layer: nn.Conv2d | nn.Linear, _inputs: object, output: torch.Tensor) -> torch.Tensor:
    size = output.square().mean().sqrt()
    for parameter in layer.parameters():
        parameter /= size
    return output / size


def calibrate_statistics(layer: nn.BatchNorm2d, inputs: tuple[torch.Tensor]) -> None:
    channels = inputs[0].transpose(0, 1).flatten(1)
    layer.running_mean = channels.mean(1)
    # The floor keeps a channel that these few images left silent from being amplified.
    layer.running_var = channels.var(1) + 0.1 * channels.var()


def randomise(network: nn.Module, side: int) -> None:
    """Draws every weight, then scales each layer so that its activations neither vanish nor explode."""
    hooks = []
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
            if layer.bias is not None:
                nn.init.normal_(layer.bias, 0, 0.2)
            hooks.append(layer.register_forward_hook(calibrate_weights))
        elif isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.weight, 0.5, 1.2)
            # Around 0, a deep random network is chaotic: it multiplies rounding errors as no trained one does.
            nn.init.normal_(layer.bias, 1, 0.2)
            hooks.append(layer.register_forward_pre_hook(calibrate_statistics))
    network(make_images(4, side))
    for hook in hooks:
        hook.remove()


def make(name: str) -> tuple[nn.Module, torch.Tensor]:
    """The network and its input, the same each time."""
    torch.manual_seed(1)
    network, side = create(name.removesuffix(DYNAMO))
    randomise(network.eval(), side)
    return network, make_images(1, side)


def export_onnx(name: str, directory: Path) -> None:
    network, image = make(name)
    path = directory / f"{name}.onnx"
    if name.endswith(DYNAMO):
        # It would take a batch of one for a constant.
        example = image.repeat(2, 1, 1, 1)
        torch.onnx.export(network, (example,), path, dynamo=True, dynamic_shapes=({0: "batch"},), verbose=False)
    else:
        torch.onnx.export(network, (image,), path, dynamo=False, input_names=["input"], output_names=["output"])
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    (output,) = session.run(None, {session.get_inputs()[0].name: image.numpy()})
    np.save(directory / f"{name}.input.npy", image.numpy())
    np.save(directory / f"{name}.output.npy", output)


def export_ncnn(name: str, directory: Path) -> None:
    """Through TorchScript, which is what pnnx converts best."""
    network, image = make(name)
    program = distribution("pnnx").locate_file("pnnx/pnnx")
    with TemporaryDirectory(dir=directory) as scratch:
        torch.jit.trace(network, image, check_trace=False).save(f"{scratch}/network.pt")
        shape = ",".join(map(str, image.shape))
        command = [str(program), "network.pt", f"inputshape=[{shape}]", "fp16=0"]
        subprocess.run(command, cwd=scratch, check=True, capture_output=True)
        for ending in ("bin", "param"):
            Path(scratch, f"network.ncnn.{ending}").replace(directory / f"{name}.ncnn.{ending}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="what is already here is kept")
    parser.add_argument("names", nargs="+")
    parser.add_argument("--ncnn", action="store_true", help="also convert them with pnnx")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    arguments.directory.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        if not (arguments.directory / f"{name}.output.npy").exists():
            export_onnx(name, arguments.directory)
        if arguments.ncnn and not (arguments.directory / f"{name}.ncnn.param").exists():
            export_ncnn(name, arguments.directory)


if __name__ == "__main__":
    main()
