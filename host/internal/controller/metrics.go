package controller

import (
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	readyMetric = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "bulkhead_konfiguration_ready", Help: "Whether a Konfiguration that is not suspended is Ready.",
	}, []string{"namespace", "name"})
	writesMetric = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "bulkhead_member_changes_total", Help: "Objects that were written or deleted.",
	}, []string{"action"})
	modulesMetric = prometheus.NewCounter(prometheus.CounterOpts{Name: "bulkhead_module_runs_total", Help: "Plugins that were run, and not answered from the cache."})
	repairsMetric = prometheus.NewCounter(prometheus.CounterOpts{Name: "bulkhead_drift_repairs_total", Help: "Objects that were put back between intervals."})
)

func registerMetrics() {
	metrics.Registry.MustRegister(readyMetric, writesMetric, modulesMetric, repairsMetric)
}
