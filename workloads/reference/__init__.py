"""The fixture maker: weights, inputs, float64 outputs, and the error of each precision."""
