"""Table I: each method's signalling, as the driver counts it."""

from common import finish

import cranjax as cj

methods = "evd,local-dnn,meta-gru,global,unpacked=global:packed=false"
finish([cj.evaluate("m32-uplink", methods, field="real", draws=32)])
