"""What tarn run prints: ranges, and a classifier's best classes with their labels."""

import json
from typing import Any

import numpy as np
from command_case import CommandCase
from onnx_writer import model, value

RUN = "run m.onnx -i in.npy"
NAMES = ["tench, Tinca tinca", "jack-o'-lantern", "30 km/h", "café"]


class ScoresCase(CommandCase):
    def save(self, scores: Any, dtype: str = "float32") -> None:
        """Saves a model whose output is its input."""
        array = np.asarray(scores, dtype)
        (self.directory / "m.onnx").write_bytes(model([], [value("x", array.shape, dtype)], "x"))
        np.save(self.directory / "in.npy", array)

    def run_and_parse_table(self, options: str = "") -> list[str]:
        """Returns the first list of classes, with single spaces."""
        return [" ".join(line.split()) for line in self.run_tarn(f"{RUN} {options}").split("\n\n")[1].splitlines()[1:]]


class Ranking(ScoresCase):
    def test_probabilities_are_printed_as_they_are(self) -> None:
        for shape in ([6], [1, 6], [1, 6, 1, 1], [1, 1, 1, 6]):
            self.save(np.reshape([0, 0.25, 0, 0.5, 0.125, 0.125], shape), "float16")
            self.assertEqual(
                self.run_and_parse_table(), ["Class Score", "3 0.5", "1 0.25", "4 0.125", "5 0.125", "0 0"]
            )
        self.assertEqual(self.run_and_parse_table("--top 1 --softmax"), ["Class Score Softmax", "3 0.5 0.2290"])
        self.assertEqual(len(self.run_and_parse_table("--top 99")), 7)

    def test_logits_get_a_softmax_and_a_note(self) -> None:
        self.save([[1000, -np.inf, 1001]])
        *rows, note = self.run_and_parse_table()
        self.assertEqual(rows, ["Class Score Softmax", "2 1001 0.7311", "0 1000 0.2689", "1 -inf 0.0000"])
        self.assertIn("logits", note)
        self.assertEqual(self.run_and_parse_table("--no-softmax --top 1"), ["Class Score", "2 1001"])

    def test_raw_quantized_values_are_not_logits_and_nan_is_shown(self) -> None:
        self.save([[3, 200]], "uint8")
        self.assertEqual(self.run_and_parse_table(), ["Class Score", "1 200", "0 3"])
        self.save([[2, np.nan, 5]])
        self.assertEqual(self.run_and_parse_table(), ["Class Score", "1 nan", "2 5", "0 2"])
        self.assertIn("from 2 to 5, and 1 NaN", self.run_tarn(RUN))

    def test_a_batch_and_a_saved_output_are_ranked_on_request(self) -> None:
        self.save([[0, 1], [1, 0]])
        self.assertNotIn("Class", self.run_tarn(RUN))
        self.assertRegex(self.run_tarn(f"{RUN} --top 1"), r"item 0:\n.*\n1 +1\n\n.*item 1:\n.*\n0 +1\n$")
        self.save([[0, 1]])
        self.assertNotIn("Class", self.run_tarn(f"{RUN} -o out.npy"))
        self.assertEqual(self.run_and_parse_table("-o both.npy --top 1"), ["Class Score", "1 1"])
        self.assert_arrays_equal(self.load("both.npy"), self.load("in.npy"))

    def test_other_outputs_have_only_a_range(self) -> None:
        self.save([[[1, -2], [3.5, 0]]])
        self.assertEqual(self.run_tarn(RUN), "x  1x2x2 float32  from -2 to 3.5\n")
        self.assert_rejected(f"{RUN} -o out.npy --top 1", "one score for each class")
        self.assert_rejected(f"{RUN} --top 0", "positive", 2)


class Labels(ScoresCase):
    def setUp(self) -> None:
        super().setUp()
        self.save([[1, 1, 1, 1]])

    def run_with_labels(self, text: str, name: str = "labels.txt") -> list[str]:
        (self.directory / name).write_bytes(text.encode())
        return [row.split(" ", 2)[2] for row in self.run_and_parse_table(f"--labels {name}")[1:]]

    def test_forms_of_text(self) -> None:
        def format_lines(pattern: str, first: int = 0) -> str:
            return "".join(pattern.format(number, name) for number, name in enumerate(NAMES, first))

        forms = [
            format_lines(pattern) for pattern in ("{1}\n", " {1} \r\n\r\n", "{1}\r", '"{1}",\n', "{0},{1}\n", "{} {}\n")
        ]
        forms += [format_lines(pattern) for pattern in ("{}\t{}\n", "{:03}: {}\n", '"{}";"{}";;\r\n')]
        forms += [
            format_lines("{}. {}\n", 1),
            "\ufeff" + "\n".join(NAMES),
            "Animals\n\nid,name\n" + format_lines("{},{}\n") + ",\n",
        ]
        forms += ["\n".join(reversed(format_lines("{},{}\n").splitlines())), "{" + format_lines(" {}: {!r},\n") + "}"]
        for text in forms:
            with self.subTest(text=text):
                self.assertEqual(self.run_with_labels(text), NAMES)

    def test_numbers_that_are_names_stay(self) -> None:
        for names in (["0", "1", "2", "3"], ["1 euro", "2 euros", "3 euros", "4 euros"], ["0.5", "1.5", "2.5", "3.5"]):
            self.assertEqual(self.run_with_labels("\n".join(names)), names)

    def test_forms_of_json(self) -> None:
        numbered = dict(enumerate(NAMES))
        for content in (NAMES, numbered, {"id2label": numbered}, {i: ["n01", name] for i, name in numbered.items()}):
            self.assertEqual(self.run_with_labels(json.dumps(content), "LABELS.JSON"), NAMES)

    def test_text_stays_text(self) -> None:
        self.assertEqual(self.run_with_labels("\x1b[2J\n{}\n%s\n\u202e")[:3], ["\\x1b[2J", "{}", "%s"])
        self.assertNotIn("\u202e", self.run_tarn(f"{RUN} --labels labels.txt"))

    def test_bad_files(self) -> None:
        for name, content, cause in (
            ("five.txt", b"none\na\nb\nc\nd", "five.txt has 5 labels, but the output 'x' has 4 classes; look for"),
            ("empty.txt", b"", "has 0 labels"),
            ("wide.txt", "a\nb\nc\nd".encode("utf-16"), "save it as UTF-8"),
            ("cut.json", b'["a", "b"', "not valid JSON"),
            ("gap.json", b'{"0": "a", "2": "b"}', "no name for class 1"),
            ("deep.json", b"[" * 100_000 + b"]" * 100_000, "must be a list of names"),
        ):
            (self.directory / name).write_bytes(content)
            self.assert_rejected(f"{RUN} -o out.npy --labels {name}", cause)
        self.assert_rejected(f"{RUN} --labels absent.txt", "absent.txt")
