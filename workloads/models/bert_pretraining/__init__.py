"""BERT's pre-training: predict the masked tokens, and whether one segment follows the other.

The weights have the names of transformers' BertForPreTraining.
"""

# The label of an unused slot among a row's masked positions. The loss leaves it out.
NO_LABEL = -100
