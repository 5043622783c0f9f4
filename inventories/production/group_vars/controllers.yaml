# Nothing is changed unless the controller reports this ClusterName.
reconcile_cluster: production
