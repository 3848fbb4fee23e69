# Each function runs on objects.yaml. The changes are those that the catalog's own function makes, at that tag, or
# else at commit 76fe3817. It fails where a case has an error, but for set-namespace v0.3.4, which ignores the matcher.
- image: apply-replacements:v0.1.1
  config: {apiVersion: fn.kpt.dev/v1alpha1, kind: ApplyReplacements, replacements: [{source: {kind: ConfigMap, name: settings, fieldPath: data.url}, targets: [{select: {kind: Widget}, fieldPaths: [spec.owner, spec.absent]}]}]}
  changes:
  - Widget/spec/owner = "http://web.old.svc"
- image: apply-replacements
  config: {apiVersion: fn.kpt.dev/v1alpha1, kind: ApplyReplacements, replacements: [{source: {kind: ConfigMap, name: settings, fieldPath: data.url}, targets: [{select: {kind: Widget}, fieldPaths: [spec.owner, spec.absent]}]}]}
  error: unable to find field "spec.absent"
- image: apply-replacements
  config: {apiVersion: fn.kpt.dev/v1alpha1, kind: ApplyReplacements, replacements: [{source: {kind: ConfigMap, name: settings, fieldPath: data.url}, targets: [{select: {kind: Widget}, fieldPaths: [spec.image], options: {delimiter: ':', index: 1}}]}]}
  changes:
  - Widget/spec/image = "shop/web:http://web.old.svc"
- image: apply-setters:v0.2.0
  config: {apiVersion: v1, kind: ConfigMap, data: {count: '3', tag: '2', args: '[--a, --b]'}}
  changes:
  - Deployment/spec/replicas = 3
  - Deployment/spec/template/spec/containers/0/args/0 = "--a"
  - Deployment/spec/template/spec/containers/0/args/1 = "--b"
  - Deployment/spec/template/spec/containers/0/image = "shop/web:2"
- image: apply-setters:v0.2.0
  config: {apiVersion: v1, kind: ConfigMap, data: {unused: '1'}}
- image: ensure-name-substring
  config: {apiVersion: v1, kind: ConfigMap, data: {prepend: web}}
  changes:
  - ClusterRoleBinding/metadata/name = "webreaders"
  - ConfigMap/metadata/name = "websettings"
  - CronJob/metadata/name = "webreport"
  - Deployment/spec/template/spec/containers/0/envFrom/0/configMapRef/name = "websettings"
  - Widget/metadata/name = "webgear"
- image: ensure-name-substring
  config: {apiVersion: fn.kpt.dev/v1alpha1, kind: EnsureNameSubstring, substring: -eu, editMode: append, additionalNameFields: [{kind: Widget, path: spec/owner}]}
  changes:
  - ClusterRoleBinding/metadata/name = "readers-eu"
  - ClusterRoleBinding/subjects/0/name = "web-eu"
  - ConfigMap/metadata/name = "settings-eu"
  - CronJob/metadata/name = "report-eu"
  - Deployment/metadata/annotations/config.kubernetes.io/depends-on = "/namespaces/old/ConfigMap/settings-eu"
  - Deployment/metadata/name = "web-eu"
  - Deployment/spec/template/spec/containers/0/envFrom/0/configMapRef/name = "settings-eu"
  - ServiceAccount/metadata/name = "web-eu"
  - Widget/metadata/name = "gear-eu"
  - Widget/spec/owner = "nobody-eu"
- image: search-replace
  config: {apiVersion: v1, kind: ConfigMap, data: {by-value: nobody, put-value: ops}}
  changes:
  - Widget/spec/owner = "ops"
- image: search-replace
  config: {apiVersion: v1, kind: ConfigMap, data: {by-value-regex: 'shop/(.*):1', by-path: 'spec.**.containers[*].image', put-value: 'mirror/${1}:1'}}
  changes:
  - CronJob/spec/jobTemplate/spec/template/spec/containers/0/image = "mirror/web:1"
  - Deployment/spec/template/spec/containers/0/image = "mirror/web:1"
  - Widget/spec/containers/0/image = "mirror/web:1"
- image: search-replace
  config: {apiVersion: v1, kind: ConfigMap, data: {by-path: spec.replicas, by-file-path: other.yaml, put-value: '2'}}
- image: set-annotations
  config: {apiVersion: v1, kind: ConfigMap, data: {team: a}}
  changes:
  - ClusterRoleBinding/metadata/annotations/team = "a"
  - ConfigMap/metadata/annotations/team = "a"
  - CronJob/metadata/annotations/team = "a"
  - CronJob/spec/jobTemplate/metadata/annotations/team = "a"
  - CronJob/spec/jobTemplate/spec/template/metadata/annotations/team = "a"
  - Deployment/metadata/annotations/team = "a"
  - Deployment/spec/template/metadata/annotations/team = "a"
  - Namespace/metadata/annotations/team = "a"
  - ServiceAccount/metadata/annotations/team = "a"
  - Widget/metadata/annotations/team = "a"
- image: set-annotations
  config: {apiVersion: fn.kpt.dev/v1alpha1, kind: SetAnnotations, annotations: {team: a}, additionalAnnotationFields: [{kind: Widget, path: spec/notes, create: true}]}
  changes:
  - ClusterRoleBinding/metadata/annotations/team = "a"
  - ConfigMap/metadata/annotations/team = "a"
  - CronJob/metadata/annotations/team = "a"
  - CronJob/spec/jobTemplate/metadata/annotations/team = "a"
  - CronJob/spec/jobTemplate/spec/template/metadata/annotations/team = "a"
  - Deployment/metadata/annotations/team = "a"
  - Deployment/spec/template/metadata/annotations/team = "a"
  - Namespace/metadata/annotations/team = "a"
  - ServiceAccount/metadata/annotations/team = "a"
  - Widget/metadata/annotations/team = "a"
  - Widget/spec/notes/team = "a"
- image: set-image:v0.1.1
  config: {apiVersion: v1, kind: ConfigMap, data: {name: shop/web, newTag: '2'}}
  changes:
  - Deployment/spec/template/spec/containers/0/image = "shop/web:2"
  - Widget/spec/containers/0/image = "shop/web:2"
- image: set-image
  config: {apiVersion: v1, kind: ConfigMap, data: {name: shop/web, newTag: '2'}}
  changes:
  - Deployment/spec/template/spec/containers/0/image = "shop/web:2"
- image: set-image
  config: {apiVersion: fn.kpt.dev/v1alpha1, kind: SetImage, image: {name: shop/web, newName: mirror/web, digest: 'sha256:ab'}, additionalImageFields: [{kind: Widget, path: spec/image}]}
  changes:
  - Deployment/spec/template/spec/containers/0/image = "mirror/web@sha256:ab"
  - Widget/spec/image = "mirror/web@sha256:ab"
- image: set-labels
  config: {apiVersion: v1, kind: ConfigMap, data: {team: a}}
  changes:
  - ClusterRoleBinding/metadata/labels/team = "a"
  - ConfigMap/metadata/labels/team = "a"
  - CronJob/metadata/labels/team = "a"
  - CronJob/spec/jobTemplate/metadata/labels/team = "a"
  - CronJob/spec/jobTemplate/spec/template/metadata/labels/team = "a"
  - Deployment/metadata/labels/team = "a"
  - Deployment/spec/selector/matchLabels/team = "a"
  - Deployment/spec/template/metadata/labels/team = "a"
  - Namespace/metadata/labels/team = "a"
  - ServiceAccount/metadata/labels/team = "a"
  - Widget/metadata/labels/team = "a"
- image: set-labels
  config: {apiVersion: fn.kpt.dev/v1alpha1, kind: SetLabels, labels: {app: shop}}
  changes:
  - ClusterRoleBinding/metadata/labels/app = "shop"
  - ConfigMap/metadata/labels/app = "shop"
  - CronJob/metadata/labels/app = "shop"
  - CronJob/spec/jobTemplate/metadata/labels/app = "shop"
  - CronJob/spec/jobTemplate/spec/template/metadata/labels/app = "shop"
  - Deployment/metadata/labels/app = "shop"
  - Deployment/spec/selector/matchLabels/app = "shop"
  - Deployment/spec/template/metadata/labels/app = "shop"
  - Namespace/metadata/labels/app = "shop"
  - ServiceAccount/metadata/labels/app = "shop"
  - Widget/metadata/labels/app = "shop"
- image: set-labels
  config: {apiVersion: fn.kpt.dev/v1alpha1, kind: SetLabels, labels: [app]}
  error: labels cannot hold this array
- image: set-namespace:v0.2.0
  config: {apiVersion: v1, kind: ConfigMap, data: {namespace: new}}
  changes:
  - ClusterRoleBinding/subjects/0/namespace = "new"
  - ConfigMap/metadata/namespace = "new"
  - CronJob/metadata/namespace = "new"
  - Deployment/metadata/namespace = "new"
  - Namespace/metadata/name = "new"
  - ServiceAccount/metadata/namespace = "new"
  - Widget/metadata/namespace = "new"
- image: set-namespace:v0.2.0
  config: {apiVersion: fn.kpt.dev/v1alpha1, kind: SetNamespace, namespace: new, additionalNamespaceFields: [{kind: Widget, path: spec/owner}]}
  changes:
  - ClusterRoleBinding/subjects/0/namespace = "new"
  - ConfigMap/metadata/namespace = "new"
  - CronJob/metadata/namespace = "new"
  - Deployment/metadata/namespace = "new"
  - Namespace/metadata/name = "new"
  - ServiceAccount/metadata/namespace = "new"
  - Widget/metadata/namespace = "new"
  - Widget/spec/owner = "new"
- image: set-namespace:v0.3.4
  config: {apiVersion: v1, kind: ConfigMap, data: {namespace: new}}
  changes:
  - ClusterRoleBinding/subjects/0/namespace = "new"
  - ConfigMap/metadata/namespace = "new"
  - Deployment/metadata/namespace = "new"
  - Namespace/metadata/name = "new"
  - ServiceAccount/metadata/namespace = "new"
- image: set-namespace:v0.3.4
  config: {apiVersion: fn.kpt.dev/v1alpha1, kind: SetNamespace, namespace: new, namespaceMatcher: other}
  error: reads namespaceMatcher only from a ConfigMap
- image: set-namespace:v0.4.1
  config: {apiVersion: v1, kind: ConfigMap, data: {namespace: new}}
  changes:
  - ClusterRoleBinding/subjects/0/namespace = "new"
  - ClusterRoleBinding/subjects/1/namespace = "new"
  - ConfigMap/metadata/namespace = "new"
  - CronJob/metadata/namespace = "new"
  - Deployment/metadata/namespace = "new"
  - Namespace/metadata/name = "new"
  - ServiceAccount/metadata/namespace = "new"
- image: set-namespace
  config: {apiVersion: fn.kpt.dev/v1alpha1, kind: SetNamespace, namespace: new}
  changes:
  - ClusterRoleBinding/subjects/0/namespace = "new"
  - ClusterRoleBinding/subjects/1/namespace = "new"
  - ConfigMap/metadata/namespace = "new"
  - CronJob/metadata/namespace = "new"
  - Deployment/metadata/annotations/config.kubernetes.io/depends-on = "/namespaces/new/ConfigMap/settings"
  - Deployment/metadata/namespace = "new"
  - Namespace/metadata/name = "new"
  - ServiceAccount/metadata/namespace = "new"
- image: set-namespace
  config: {apiVersion: v1, kind: ConfigMap, data: {namespace: new, namespaceMatcher: old}}
  changes:
  - ClusterRoleBinding/subjects/0/namespace = "new"
  - ConfigMap/metadata/namespace = "new"
  - CronJob/metadata/namespace = "default"
  - Deployment/metadata/annotations/config.kubernetes.io/depends-on = "/namespaces/new/ConfigMap/settings"
  - Deployment/metadata/namespace = "new"
  - Namespace/metadata/name = "new"
  - ServiceAccount/metadata/namespace = "new"
- image: starlark:v0.5.0
  config: {"apiVersion": "fn.kpt.dev/v1alpha1", "kind": "StarlarkRun", "source": "for item in ctx.resource_list[\"items\"]:\n  if item[\"kind\"] == \"Widget\":\n    item[\"spec\"][\"owner\"] = ctx.resource_list[\"functionConfig\"][\"params\"][\"owner\"]\n", "params": {"owner": "ops"}}
  changes:
  - Widget/spec/owner = "ops"
- image: starlark
  config: {"apiVersion": "v1", "kind": "ConfigMap", "data": {"source": "for item in ctx.resource_list[\"items\"]:\n  if item[\"kind\"] == \"Widget\":\n    item[\"spec\"][\"owner\"] = ctx.resource_list[\"functionConfig\"][\"data\"][\"owner\"]\n", "owner": "ops"}}
  changes:
  - Widget/spec/owner = "ops"
