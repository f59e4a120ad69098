"""Everything that knows about the enceladus package.

Its own launcher specialises and compiles each kernel, where there is no Metal for a stand-in
(native.py). We build the IR a second time, before its passes (kernel.py), and take the launch
(hooks.py).
"""
