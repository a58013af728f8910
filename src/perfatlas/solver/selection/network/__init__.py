"""Select as the paper does, by a CNN that looks at an image of the matrix."""
