// The families of lowerings: NAME.cpp defines add_NAME_lowerings.

// General tensor operators.
ONNXPORT_FAMILY(copy)

// The layers of networks.
