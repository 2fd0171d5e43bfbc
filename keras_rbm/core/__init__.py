"""The layered machine and its algorithms, as pure functions of tensors."""
