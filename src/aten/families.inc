// The families of lowerings: NAME.cpp defines add_NAME_lowerings.

// General tensor operators.
ONNXPORT_FAMILY(copy)

// The layers of networks.
ONNXPORT_FAMILY(activation)
ONNXPORT_FAMILY(attention)
ONNXPORT_FAMILY(conv)
ONNXPORT_FAMILY(matmul)
ONNXPORT_FAMILY(matmul_einsum)
ONNXPORT_FAMILY(norm)
ONNXPORT_FAMILY(pad)
ONNXPORT_FAMILY(pool)
ONNXPORT_FAMILY(recurrent)
ONNXPORT_FAMILY(resize)
