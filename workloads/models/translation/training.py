"""What MLPerf's recipe for training fixes, in every framework."""

import math

from workloads.models.translation import START_TOKEN

# Its embedding counts as a vector of zeros, so it also serves to start the decoder.
PADDING = START_TOKEN
# It applies to the embeddings, to each sublayer's output, to attention and after each ReLU.
DROPOUT = 0.1
# The share of a target's probability that is spread evenly over all the other tokens.
LABEL_SMOOTHING = 0.1


def uniform_share(vocabulary: int) -> float:
    """The same smoothing as a share that is spread over all the tokens, the true one included."""
    return LABEL_SMOOTHING * vocabulary / (vocabulary - 1)


def target_entropy(vocabulary: int) -> float:
    """The lowest cross-entropy that smoothed targets allow. MLPerf subtracts it from the loss."""
    true, other = 1 - LABEL_SMOOTHING, LABEL_SMOOTHING / (vocabulary - 1)
    return -(true * math.log(true) + LABEL_SMOOTHING * math.log(other))
