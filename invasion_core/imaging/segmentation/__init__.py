"""Finding organoids in images. Only this room imports PyTorch, and only once a network is needed."""
