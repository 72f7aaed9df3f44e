"""A small valid source, and ways to read changed copies of it."""

from plans.manifests.bundle import assemble
from plans.manifests.documents import parse
from routers import registry

ROLLOUT = """\
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
        - name: web
          image: web:1
  strategy:
    canary:
      stableService: web
      canaryService: web-canary
      steps:
        - setWeight: 20
        - pause: {duration: 1m}
"""

SERVICES = """\
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports: [{port: 80}]
---
apiVersion: v1
kind: Service
metadata:
  name: web-canary
spec:
  selector: {app: web}
  ports: [{port: 80}]
"""

TEMPLATE = """\
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: smoke
spec:
  metrics:
    - name: home
      provider:
        web: {url: "http://web/"}
"""


def changed(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def bundle_of(**files):
    parsed = [parse(f"{name}.yaml", text.encode()) for name, text in files.items()]
    return assemble(parsed, "shop", registry)


def errors_of(**files):
    return [str(error) for error in bundle_of(**files).errors]
