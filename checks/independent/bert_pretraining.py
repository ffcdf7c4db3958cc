"""BERT's pre-training against BertForPreTraining's own pass and loss, over all positions."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from checks.independent import text_networks
from workloads.models.bert_pretraining import NO_LABEL
from workloads.models.spec import Spec

_FAMILY = Path(__file__).stem
# As published. All else is left at the defaults of BertConfig, which are BERT base's.
_PUBLISHED: dict[str, dict[str, int]] = {
    "bert-base-pretraining": {},
    "bert-large-pretraining": {
        "num_hidden_layers": 24,
        "hidden_size": 1024,
        "num_attention_heads": 16,
        "intermediate_size": 4096,
    },
}


def _labels_by_position(batch: dict[str, Tensor]) -> Tensor:
    rows, slots = torch.where(batch["masked_labels"] != NO_LABEL)
    labels = torch.full_like(batch["input_ids"], NO_LABEL)
    labels[rows, batch["masked_positions"][rows, slots]] = batch["masked_labels"][rows, slots]
    return labels


def compare(name: str, spec: Spec, settings: dict[str, Any]) -> list[dict[str, Any]]:
    network, batch = text_networks.seeded(spec)
    config = transformers.BertConfig(**settings, attn_implementation="eager")
    with transformers.initialization.no_init_weights():
        library = transformers.BertForPreTraining(config).eval()
    library.tie_weights()
    their_parameters = library.num_parameters()
    library.load_state_dict(network.state_dict(keep_vars=True), assign=True)
    theirs = library(
        **{key: batch[key] for key in ("input_ids", "token_type_ids", "attention_mask")},
        labels=_labels_by_position(batch),
        next_sentence_label=batch["next_sentence_labels"],
    )
    at_masked = theirs.prediction_logits.take_along_dim(batch["masked_positions"][..., None], 1)
    expected = text_networks.Pass([at_masked, theirs.seq_relationship_logits], theirs.loss)
    passes = text_networks.forward(network, batch), expected
    against = "transformers' BertForPreTraining"
    return text_networks.report(name, against, network, passes, their_parameters)


def main() -> None:
    entries = []
    for name, settings in _PUBLISHED.items():
        entries += compare(name, text_networks.full_spec(_FAMILY, name, length=16), settings)
    print(json.dumps(entries))


if __name__ == "__main__":
    main()
