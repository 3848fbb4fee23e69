package configs

// Reader is the config of the plugins that follow delivery objects.
type Reader struct {
	KubeVersion string   `json:"kubeVersion,omitempty"`
	APIVersions []string `json:"apiVersions,omitempty"`
	// KustomizeOptions, if set, replace the kustomize.buildOptions of Argo CD's config.
	KustomizeOptions *string `json:"kustomizeOptions,omitempty"`
}

// Target is what such a plugin asks the host to render itself, with the op "render".
type Target struct {
	Root      string            `json:"root"` // the folder that stands for the source
	Path      string            `json:"path"` // from there
	As        TargetKind        `json:"as"`
	Namespace string            `json:"namespace,omitempty"`
	Pipeline  string            `json:"pipeline,omitempty"`
	Vars      map[string]string `json:"vars,omitempty"`
}

// TargetKind says what a [Target] is.
type TargetKind string

// The kinds.
const (
	FilesTarget    TargetKind = "files"
	PackageTarget  TargetKind = "kpt"
	PipelineTarget TargetKind = "pipeline"
)
