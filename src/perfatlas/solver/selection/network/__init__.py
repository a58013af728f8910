"""The paper's way of choosing: two images of a matrix, a CNN, and its protocol of testing."""
