"""Run in TensorFlow's environment: Keras models of the kinds that users train."""

import keras
from keras import layers


def images():
    """A nested model, a frozen layer, a regulariser, a constraint, noise and a final softmax."""
    inner = keras.Sequential(
        [
            layers.Conv2D(6, 3, kernel_regularizer=keras.regularizers.L2(0.1)),
            layers.BatchNormalization(),
            layers.ReLU(),
            layers.SpatialDropout2D(0.25),
        ]
    )
    start = [keras.Input((8, 8, 3)), layers.RandomFlip(), layers.Conv2D(4, 3, trainable=False)]
    head = layers.Dense(5, "softmax", kernel_constraint=keras.constraints.MaxNorm(0.5))
    model = keras.Sequential([*start, inner, layers.Flatten(), head])
    model.compile("sgd", "sparse_categorical_crossentropy")
    return model


def tokens():
    """Attention beside batch norm, a loop, a mask, and two outputs."""
    ids = keras.Input((4,), dtype="int32", name="ids")
    x = layers.Embedding(20, 4, "orthogonal", mask_zero=True)(ids)
    x = layers.BatchNormalization()(
        layers.Add()([x, layers.MultiHeadAttention(2, 2, 2, 0.3)(x, x)])
    )
    x = layers.SimpleRNN(4, return_sequences=True, recurrent_dropout=0.2)(x)
    model = keras.Model(ids, {"tags": layers.Dense(3)(x), "words": layers.Dense(20)(x)})
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


def sigmoid():
    model = keras.Sequential(
        [keras.Input((8,)), layers.Dense(2, "sigmoid"), layers.Reshape((2, 1))]
    )
    model.compile("sgd", keras.losses.BinaryCrossentropy())
    return model


def own_loss():
    x, target = keras.Input((8,), name="x"), keras.Input((3,), name="target")
    return keras.Model([x, target], keras.ops.mean(abs(layers.Dense(3)(x) - target), axis=1))


@keras.saving.register_keras_serializable()
class Sampling(layers.Layer):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.seeds = keras.random.SeedGenerator(0)

    def call(self, x):
        return x + keras.random.normal(keras.ops.shape(x), seed=self.seeds)


def sampling():
    return keras.Sequential([keras.Input((8,)), layers.Dense(3), Sampling(name="sampler")])


def save(file):
    keras.utils.set_random_seed(0)
    globals()[file.stem]().save(file)


def loss_by_keras(file, batch):
    """The loss as `fit` computes it, with the model's random layers off."""
    from workloads.tensorflow.dropout import Dropouts

    model = keras.saving.load_model(file)
    Dropouts(model).switch(on=False)
    labels = [keras.ops.convert_to_tensor(batch.pop(n)) for n in sorted(batch) if "labels" in n]
    outputs = model(keras.ops.convert_to_tensor(*batch.values()), training=True)
    return float(model.compute_loss(y=keras.tree.pack_sequence_as(outputs, labels), y_pred=outputs))
