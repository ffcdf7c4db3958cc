"""The multiplication of two square matrices."""
