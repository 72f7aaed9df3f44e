"""Stand-ins for the scheduler, the kubelet, kube-proxy and the pods themselves."""
