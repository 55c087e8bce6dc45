"""Large networks whose radio heads report only their 48 strongest users."""

from common import SIZE, report

import cranjax as cj

methods = {name: name for name in ("local-dnn", "meta-gru")}
methods |= {f"{m} U=48": f"{m}:reported_users=48" for m in (*methods, "adam", "sketch")}
results = cj.evaluate("b190-uplink", methods, field="real", draws={"quick": 1, "full": 4}[SIZE])
report(results)
print("meta-gru over adam:", results.difference("meta-gru U=48", "adam U=48"))
for rrhs in (95, 760) if SIZE == "full" else ():
    settings = {"rrhs": rrhs, "reported_users": 48, "field": "real", "draws": 1}
    report(cj.evaluate("b190-uplink", "local-dnn,meta-gru", **settings))
