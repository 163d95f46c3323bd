"""Answers for one person. Every MRI model has the same atlas, graph interface and pooling."""

from collections.abc import Sequence

import numpy as np

from clinfer.arrays import Array
from clinfer.runtime import Model
from clinfer.tasks.base import FilePredictor
from clinfer.tasks.mri.atlas import Atlas
from clinfer.tasks.mri.explanation import explain
from clinfer.tasks.mri.pooling import Pooling, slice_weights
from clinfer.tasks.mri.preparation import Prepared, Preparer
from clinfer.tasks.mri.schema import MriOptions, MriPrediction
from clinfer.tasks.mri.uploads import select_slices

BEYOND_TESTED = (
    "The scan scores beyond every person that the model was tested on, which another scanner's "
    "contrast can cause. The probability of dementia is held at the end of the tested range."
)


class MriPredictor(FilePredictor[MriOptions]):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.preparer = Preparer(Atlas(model.arrays["atlas"]))
        self.pooling = Pooling.model_validate(self.card.parameters)

    def predict(self, files: Sequence[bytes], options: MriOptions) -> MriPrediction:
        selection = select_slices(files, self.preparer, options.page, options.frame)
        found = sorted(selection.slices, key=lambda one: (one.height, one.picture.tobytes()))
        weights, _ = slice_weights(np.array([one.height for one in found]), self.pooling.top_weight)
        used = [one for one, weight in zip(found, weights, strict=True) if weight]
        heights = np.array([one.height for one in used])
        outputs = [self._score(one) for one in used]
        scores = np.concatenate([output["scores"] for output in outputs])
        probabilities, held = self.pooling.probabilities(scores, heights)
        fields = self.answer(probabilities)

        explanation = None
        if options.explain:
            leaning = np.abs(scores[:, 1:].mean(axis=1) - scores[:, 0])
            index = int((weights[weights > 0] * leaning).argmax())
            brain = self.preparer.atlas.level(heights[index]).mean > 0
            explanation = explain(used[index], outputs[index]["evidence"][0], brain)
        warnings = [BEYOND_TESTED] if held else []
        if selection.left_out:
            warnings.append(
                f"{selection.left_out} of the slices were left out: they are not axial T1 slices "
                "of usable quality at the height of the ventricles."
            )
        return MriPrediction(
            **fields,
            warnings=warnings,
            dementia_probability=1 - fields["probabilities"][self.card.classes[0]],
            source=selection.source,
            slices_used=len(used),
            heights_mm=heights.round(1).tolist(),
            explanation=explanation,
        )

    def _score(self, one: Prepared) -> dict[str, Array]:
        graph = self.model.graphs["model"]
        inputs = {"slices": one.picture[None], "heights": np.array([one.height], np.float32)}
        return graph(**{name: inputs[name] for name in graph.inputs})
