"""What an error of PyTorch or transformers says."""

# Only CUDA has a class of error for it, and only for its own allocator.
NO_MEMORY = (
    "out of memory",  # CUDA and MPS
    "CUBLAS_STATUS_ALLOC_FAILED",
    "Invalid buffer size",  # MPS, for one array that is larger than Metal allows
    "can't allocate memory",  # a CPU under Linux and macOS
    "not enough memory",  # a CPU under Windows
)


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, RuntimeError) and any(words in str(error) for words in NO_MEMORY)


def cause_of(error: Exception) -> str:
    """The first line of its message without a full stop, or its class if it has no message."""
    return str(error).strip().split("\n")[0].rstrip(".") or type(error).__name__
