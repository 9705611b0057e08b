"""Downloads one of timm's ImageNet classifiers from Hugging Face, and saves it as ONNX with its labels."""

import argparse
from pathlib import Path

import timm
import torch
from timm.data import ImageNetInfo, infer_imagenet_subset, resolve_model_data_config

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", help="such as timm/resnet18.a1_in1k")
parser.add_argument("directory", type=Path, help="gets model.onnx, with its weights beside it, and labels.txt")
arguments = parser.parse_args()
network = timm.create_model(f"hf-hub:{arguments.name}", pretrained=True).eval()
config = resolve_model_data_config(network)

arguments.directory.mkdir(parents=True, exist_ok=True)
model_file, labels_file = arguments.directory / "model.onnx", arguments.directory / "labels.txt"
torch.onnx.export(network, (torch.zeros(1, *config["input_size"]),), model_file, output_names=["scores"], verbose=False)
labels = ImageNetInfo(infer_imagenet_subset(network)).label_descriptions()
labels_file.write_text("".join(f"{label}\n" for label in labels), encoding="utf-8")

# timm's figures are for levels from 0 to 1, and Tarn's for levels from 0 to 255.
mean = ",".join(f"{255 * value:g}" for value in config["mean"])
scale = ",".join(f"1/{255 * value:g}" for value in config["std"])
preprocessing = f"--crop {config['crop_pct']:g} --antialias --mean {mean} --scale {scale}"
print(f"tarn run {model_file} -i photo.jpg --labels {labels_file} {preprocessing}")
