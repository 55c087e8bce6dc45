"""Table I: each method's signalling, as the driver counts it."""

from common import finish

import cranjax as cj

methods = "evd,local-dnn,meta-gru,global,unpacked=global:packed=false"
results = cj.evaluate("m32-uplink", methods, field="real", draws=32)
finish([results])
print({label: figures["overhead_entries"] for label, figures in results.methods.items()})
