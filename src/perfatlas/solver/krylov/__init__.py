"""The iterative methods. Their kernels are in native/."""
