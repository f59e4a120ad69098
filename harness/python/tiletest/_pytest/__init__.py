"""The parts of the pytest plugin. Only pytest_plugin.py imports them."""
