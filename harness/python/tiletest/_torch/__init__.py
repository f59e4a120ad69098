"""Lets torch code that asks for a CUDA device run on a machine without one."""
