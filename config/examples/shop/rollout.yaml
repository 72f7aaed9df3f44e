# A change to the pod template starts a release.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: shop
spec:
  replicas: 5
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - name: shop
          image: shop:v1
          ports:
            - {name: http, containerPort: 9000}
          env:
            # The sandbox's pods answer this share of requests with a 500.
            - {name: SANDBOX_ERROR_RATE, value: "0"}
  strategy:
    canary:
      stableService: shop-stable
      canaryService: shop-canary
      trafficRouting:
        nginx:
          stableIngress: shop
      # It runs beside the steps, and aborts the release if it fails.
      analysis:
        templates:
          - templateName: success-rate
        args:
          - name: revision
            valueFrom: {podTemplateHashValue: Latest}
      # These times are for a demo. Real ones are minutes.
      steps:
        - setWeight: 20
        - pause: {duration: 7s}
        - setWeight: 50
        - pause: {duration: 3s}
      scaleDownDelaySeconds: 2
      abortScaleDownDelaySeconds: 2
