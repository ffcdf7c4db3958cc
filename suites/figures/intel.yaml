# Other people's figures. Reports show them only as "published".
source: Intel on 24 October 2023
path: best
includes: [intel-transformer, intel-generation]
by_design:
  - "weights and inputs are seeded (published: trained weights for inference, and real data where a set is named)"
  - "the table gives no recipes, so optimisers and other settings follow MLPerf and Intel's later scripts"
# These only serve the tables below, which merge them in.
templates:
  - &pytorch
    hardware: two Xeon Platinum 8480+ of 56 cores each, with DDR5-4800
    definitions: Inference uses both sockets and sums its instances. Training uses one socket.
    framework: pytorch
    version: "2.1"
    parameters: {}
  - &tensorflow {<<: *pytorch, framework: tensorflow, version: "2.14"}
  - &openvino {<<: *pytorch, framework: openvino, version: "2023.2"}
tables:
  - <<: *pytorch
    task: inference
    parameters: {image_size: 224}
    by_design:
      - &classes "resnet50 has 10 classes (published: 1,000)"
    rows:
      - {model: resnet50, precision: int8, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 10216}}
      - {model: resnet50, precision: bf16, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 6211}}
      - {model: resnet50, precision: bf32, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 1659}}
      - {model: resnet50, precision: fp32, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 1320}}
  - <<: *tensorflow
    task: inference
    parameters: {image_size: 224}
    by_design: [*classes]
    rows:
      - {model: resnet50, precision: int8, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 7441}}
      - {model: resnet50, precision: bf16, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 5054}}
      - {model: resnet50, precision: bf32, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 1529}}
      - {model: resnet50, precision: fp32, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 1283}}
  - <<: *openvino
    task: inference
    parameters: {image_size: 224}
    by_design: [*classes]
    rows:
      - {model: resnet50, precision: int8, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 8820}}
      - {model: resnet50, precision: bf16, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 5916}}
      - {model: resnet50, precision: fp32, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 1281}}
  - <<: *pytorch
    task: inference
    assumed: {image_size: 224}
    rows:
      - {model: resnext101, precision: int8, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 1289.95}}
      - {model: resnext101, precision: bf16, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 648.58}}
      - {model: resnext101, precision: bf32, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 215.11}}
      - {model: resnext101, precision: fp32, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 151.29}}
  - <<: *pytorch
    task: inference
    assumed: {sequence_length: 128}
    by_design:
      - "bert-large and distilbert read 128 tokens (published: not stated)"
    rows:
      - {model: bert-large, precision: int8, batch: 1, instances: 28, cores_per_instance: 4, figures: {sentences_per_s: 335.1}}
      - {model: bert-large, precision: bf16, batch: 1, instances: 28, cores_per_instance: 4, figures: {sentences_per_s: 204.52}}
      - {model: bert-large, precision: bf32, batch: 1, instances: 28, cores_per_instance: 4, figures: {sentences_per_s: 72.42}}
      - {model: bert-large, precision: fp32, batch: 1, instances: 28, cores_per_instance: 4, figures: {sentences_per_s: 35.25}}
      - {model: distilbert, precision: int8, batch: 1, instances: 28, cores_per_instance: 4, figures: {sentences_per_s: 4726.15}}
      - {model: distilbert, precision: bf16, batch: 1, instances: 28, cores_per_instance: 4, figures: {sentences_per_s: 3306.46}}
      - {model: distilbert, precision: bf32, batch: 1, instances: 28, cores_per_instance: 4, figures: {sentences_per_s: 1513.66}}
      - {model: distilbert, precision: fp32, batch: 1, instances: 28, cores_per_instance: 4, figures: {sentences_per_s: 900.58}}
  - <<: *pytorch
    task: inference
    by_design:
      - "dlrm inference has one batch an instance (published: one a core, on shared weights)"
      - dlrm keeps its tables in fp32 when it runs in int8
    rows:
      - {model: dlrm, precision: int8, batch: 128, instances: 2, cores_per_instance: 56, figures: {records_per_s: 23444587}}
      - {model: dlrm, precision: bf16, batch: 128, instances: 2, cores_per_instance: 56, figures: {records_per_s: 10646560}}
      - {model: dlrm, precision: bf32, batch: 128, instances: 2, cores_per_instance: 56, figures: {records_per_s: 4530200}}
      - {model: dlrm, precision: fp32, batch: 128, instances: 2, cores_per_instance: 56, figures: {records_per_s: 2278228}}
  - <<: *openvino
    task: inference
    parameters: {image_size: 1200}
    by_design:
      - "ssd-resnet34 inference is timed without non-maximum suppression (published: not stated)"
    rows:
      - {model: ssd-resnet34, precision: int8, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 459.36}}
      - {model: ssd-resnet34, precision: bf16, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 218.41}}
      - {model: ssd-resnet34, precision: fp32, batch: 1, instances: 28, cores_per_instance: 4, figures: {images_per_s: 31.17}}
  - <<: *openvino
    task: inference
    assumed: {image_size: 224}
    by_design:
      - "3d-unet is MLPerf's network for BraTS 2019 (published: not stated)"
    rows:
      - {model: 3d-unet, precision: int8, batch: 1, instances: 28, cores_per_instance: 4, figures: {volumes_per_s: 24.68}}
      - {model: 3d-unet, precision: bf16, batch: 1, instances: 28, cores_per_instance: 4, figures: {volumes_per_s: 13.05}}
      - {model: 3d-unet, precision: fp32, batch: 1, instances: 28, cores_per_instance: 4, figures: {volumes_per_s: 2.88}}
  - <<: *pytorch
    task: training
    parameters: {image_size: 224}
    by_design: [*classes]
    rows:
      - {model: resnet50, precision: bf16, batch: 128, instances: 1, cores_per_instance: 56, figures: {images_per_s: 327.96}}
      - {model: resnet50, precision: bf32, batch: 128, instances: 1, cores_per_instance: 56, figures: {images_per_s: 146.18}}
      - {model: resnet50, precision: fp32, batch: 128, instances: 1, cores_per_instance: 56, figures: {images_per_s: 129.97}}
  - <<: *pytorch
    task: training
    assumed: {optimizer: sgd}
    rows:
      - {model: dlrm, precision: bf16, batch: 32768, instances: 1, cores_per_instance: 56, figures: {records_per_s: 783058}}
      - {model: dlrm, precision: bf32, batch: 32768, instances: 1, cores_per_instance: 56, figures: {records_per_s: 369848}}
      - {model: dlrm, precision: fp32, batch: 32768, instances: 1, cores_per_instance: 56, figures: {records_per_s: 265504}}
  - <<: *tensorflow
    task: training
    parameters: {image_size: 300}
    assumed: {optimizer: momentum}
    by_design:
      - ssd-resnet34 training matches its boxes before timing
    faults:
      - SSD training is labelled 1200x1200, but is 300x300, and runs so here.
    rows:
      - {model: ssd-resnet34, precision: bf16, batch: 896, instances: 1, cores_per_instance: 56, figures: {images_per_s: 190.53}}
      - {model: ssd-resnet34, precision: bf32, batch: 896, instances: 1, cores_per_instance: 56, figures: {images_per_s: 68.08}}
      - {model: ssd-resnet34, precision: fp32, batch: 896, instances: 1, cores_per_instance: 56, figures: {images_per_s: 52.49}}
  - <<: *pytorch
    task: training
    assumed: {image_size: 800, optimizer: momentum}
    by_design:
      - "mask-rcnn chooses its regions in each step, but trains on fixed ones so that it can be checked (published: on those chosen)"
      - mask-rcnn is torchvision's variant, and all its images have one size
    faults:
      - &repeated >-
        BERT-Large training in PyTorch repeats Mask R-CNN's three figures exactly, so trust neither.
        They are shown for Mask R-CNN alone.
    rows:
      - {model: mask-rcnn, precision: bf16, batch: 112, instances: 1, cores_per_instance: 56, figures: {images_per_s: 10.04}}
      - {model: mask-rcnn, precision: bf32, batch: 112, instances: 1, cores_per_instance: 56, figures: {images_per_s: 3.94}}
      - {model: mask-rcnn, precision: fp32, batch: 112, instances: 1, cores_per_instance: 56, figures: {images_per_s: 3.76}}
  - <<: *pytorch
    task: training
    assumed: {sequence_length: 557, optimizer: adamw}
    by_design:
      - rnnt is timed without audio processing
    faults:
      - RNN-T is labelled frames a second, but Intel's scripts count utterances, as shown here.
    rows:
      - {model: rnnt, precision: bf16, batch: 64, instances: 1, cores_per_instance: 56, figures: {utterances_per_s: 27.32}}
      - {model: rnnt, precision: bf32, batch: 32, instances: 1, cores_per_instance: 56, figures: {utterances_per_s: 11.05}}
      - {model: rnnt, precision: fp32, batch: 32, instances: 1, cores_per_instance: 56, figures: {utterances_per_s: 3.38}}
  - <<: *tensorflow
    task: training
    parameters: {sequence_length: 512}
    assumed: {optimizer: adamw, learning_rate: "4e-05"}
    by_design:
      - &filled bert-large-pretraining has rows that are 50% to 100% full
    rows:
      - {model: bert-large-pretraining, precision: bf16, batch: 128, instances: 1, cores_per_instance: 56, figures: {sequences_per_s: 9.75}}
      - {model: bert-large-pretraining, precision: bf32, batch: 128, instances: 1, cores_per_instance: 56, figures: {sequences_per_s: 4.79}}
      - {model: bert-large-pretraining, precision: fp32, batch: 128, instances: 1, cores_per_instance: 56, figures: {sequences_per_s: 4.28}}
  - <<: *pytorch
    task: training
    assumed: {sequence_length: 512, optimizer: lamb}
    by_design:
      - bert-large-pretraining in PyTorch has the batch and the length of the TensorFlow rows
      - *filled
    faults: [*repeated]
    rows:
      - {model: bert-large-pretraining, precision: bf16, batch: 128, instances: 1, cores_per_instance: 56, figures: {}}
      - {model: bert-large-pretraining, precision: bf32, batch: 128, instances: 1, cores_per_instance: 56, figures: {}}
      - {model: bert-large-pretraining, precision: fp32, batch: 128, instances: 1, cores_per_instance: 56, figures: {}}
  - <<: *tensorflow
    task: training
    assumed: {sequence_length: 28, optimizer: adam}
    by_design:
      - "mlperf-transformer trains on 1,500 pairs of 28 tokens, and counts one side with its padding (published: a batch of 42,000 tokens)"
      - "mlperf-transformer's Adam has a second beta of 0.999 and an epsilon of 1e-8 (MLPerf: 0.997 and 1e-9)"
    faults:
      - Transformer training is labelled sentences a second, but Intel's scripts count tokens, as shown here.
    rows:
      - {model: mlperf-transformer, precision: bf16, batch: 1500, instances: 1, cores_per_instance: 56, figures: {trained_tokens_per_s: 28758}}
      - {model: mlperf-transformer, precision: bf32, batch: 1500, instances: 1, cores_per_instance: 56, figures: {trained_tokens_per_s: 11995}}
      - {model: mlperf-transformer, precision: fp32, batch: 1500, instances: 1, cores_per_instance: 56, figures: {trained_tokens_per_s: 12072}}
