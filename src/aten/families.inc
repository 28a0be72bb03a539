// The families of lowerings: NAME.cpp defines add_NAME_lowerings.

// General tensor operators.
ONNXPORT_FAMILY(arithmetic)
ONNXPORT_FAMILY(copy)
ONNXPORT_FAMILY(factory)
ONNXPORT_FAMILY(gather)
ONNXPORT_FAMILY(index)
ONNXPORT_FAMILY(layout)
ONNXPORT_FAMILY(linalg)
ONNXPORT_FAMILY(linalg_factors)
ONNXPORT_FAMILY(linalg_powers)
ONNXPORT_FAMILY(linalg_spectra)
ONNXPORT_FAMILY(logic)
ONNXPORT_FAMILY(loss)
ONNXPORT_FAMILY(order)
ONNXPORT_FAMILY(reduction)
ONNXPORT_FAMILY(slice)
ONNXPORT_FAMILY(special)
ONNXPORT_FAMILY(unary)
ONNXPORT_FAMILY(view)

// Complex numbers and signals.
ONNXPORT_FAMILY(complex_math)
ONNXPORT_FAMILY(fft)
ONNXPORT_FAMILY(stft)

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
