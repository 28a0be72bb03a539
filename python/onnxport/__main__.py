from onnxport._cli import main

raise SystemExit(main())
