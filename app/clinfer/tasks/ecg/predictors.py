"""The two kinds of ECG model. They read a file alike, and differ in what they make of its leads."""

from abc import abstractmethod
from collections.abc import Sequence

from clinfer.arrays import Array
from clinfer.runtime import Model
from clinfer.tasks.base import FilePredictor
from clinfer.tasks.ecg.classes import FINDINGS, STANDARDS
from clinfer.tasks.ecg.explain import explain
from clinfer.tasks.ecg.gabor import denoise, draw_page, gabor_maps
from clinfer.tasks.ecg.recording import Recording, read_recording
from clinfer.tasks.ecg.schema import EcgOptions, EcgPrediction


class EcgPredictor(FilePredictor[EcgOptions]):
    standing_warnings: tuple[str, ...] = ()

    @abstractmethod
    def inputs(self, recording: Recording) -> dict[str, Array]:
        """The classifier's inputs, as a batch of one."""

    def predict(self, files: Sequence[bytes], options: EcgOptions) -> EcgPrediction:
        graphs = self.model.graphs
        recording = read_recording(files[0], graphs["segmenter"], options)
        outputs = graphs["model"](**self.inputs(recording))
        named = {
            output: dict(zip(names, outputs[output][0].tolist(), strict=True))
            for output, names in (STANDARDS | {"findings": FINDINGS}).items()
            if output in outputs
        }
        findings = named.pop("findings", None)
        return EcgPrediction(
            **self.answer(outputs["probabilities"]),
            warnings=[*recording.warnings, *self.standing_warnings],
            findings=findings,
            standards=named or None,
            heart_rate_bpm=round(recording.features.heart_rate, 1),
            layout=recording.layout,
            explanation=explain(recording) if options.explain else None,
        )


class SignalPredictor(EcgPredictor):
    def inputs(self, recording: Recording) -> dict[str, Array]:
        return recording.features.inputs()


class PaperPredictor(EcgPredictor):
    standing_warnings = (
        "This model knows one hospital's ECGs and has no class for other disease. "
        "For any other hospital's, use the default model.",
    )

    def inputs(self, recording: Recording) -> dict[str, Array]:
        page = draw_page(recording.leads, recording.features.strip[0])
        return {"maps": gabor_maps(denoise(page))[None]}


def predictor_for(model: Model) -> EcgPredictor:
    return (PaperPredictor if model.card.recipe.name == "paper" else SignalPredictor)(model)
