// The functions that programs written for kubecfg and jsonnet-controller expect
// under this name.
local native = std.native;

local isResource(value) = std.isObject(value) && std.all([std.objectHas(value, f) for f in ['apiVersion', 'kind']]);

// shape says how a value holds Kubernetes objects.
local shape(value) =
  if isResource(value) then (if [value.apiVersion, value.kind] == ['v1', 'List'] then 'list' else 'resource')
  else if std.member(['object', 'array', 'null'], std.type(value)) then std.type(value)
  else error 'expected Kubernetes objects, or arrays and objects of them, not a ' + std.type(value);

local mapResources(func, value) = {
  resource: func(value),
  list: value { items: std.map(func, super.items) },
  object: { [name]: mapResources(func, value[name]) for name in std.objectFields(value) },
  array: std.map(function(element) mapResources(func, element), value),
  'null': null,
}[shape(value)];

local resourcesOf(value) = {
  resource: [value],
  list: resourcesOf(value.items),
  object: resourcesOf(std.objectValues(value)),
  array: std.flatMap(resourcesOf, value),
  'null': [],
}[shape(value)];

local overlay(value) =
  if !std.isObject(value) then value
  else std.foldl(
    function(result, name) result + (
      if std.isObject(value[name]) then { [name]+: overlay(value[name]) } else { [name]: value[name] }
    ),
    std.objectFields(value),
    {},
  );

// follow returns [the value at a dotted path], or [] if there is none.
local follow(root, path, hidden) = std.foldl(
  function(found, name) [
    parent[name]
    for parent in found
    if std.isObject(parent) && std.objectHasEx(parent, name, hidden)
  ],
  std.split(path, '.'),
  [root],
);

// file puts an object into a tree, under the given names and then its own.
local file(tree, names, object) =
  local name = object.metadata.name;
  if names != [] then tree { [names[0]]: file(std.get(tree, names[0], {}), names[1:], object) }
  else if name in tree then error 'there are two objects of kind %s named %s' % [object.kind, name]
  else tree { [name]: object };

local typeName(object) = '%(apiVersion)s.%(kind)s' % object;

{
  parseJson:: native('parseJson'),
  parseYaml:: native('parseYaml'),
  manifestYaml:: native('manifestYaml'),
  manifestJson(value, indent=4):: native('manifestJson')(value, indent),
  escapeStringRegex:: native('escapeStringRegex'),
  regexMatch:: native('regexMatch'),
  regexSubst:: native('regexSubst'),
  validateJSONSchema:: native('validateJSONSchema'),
  resolveImage:: native('resolveImage'),
  parseHelmChart(chartData, releaseName, namespace, values, capabilities={})::
    native('parseHelmChart')(chartData, releaseName, namespace, values, capabilities),

  isK8sObject(o):: isResource(o),
  deepMap(func, o):: mapResources(func, o),
  fold(func, o, init):: std.foldl(func, resourcesOf(o), init),
  toOverlay(v):: overlay(v),

  getPath(obj, path, default=null, inc_hidden=true):: (follow(obj, path, inc_hidden) + [default])[0],
  objectHasPath(obj, path, inc_hidden=false):: std.length(follow(obj, path, inc_hidden)) == 1,
  objectHasPathAll(obj, path):: self.objectHasPath(obj, path, true),

  // Functions for fold, which index objects by type, namespace and name.
  layouts:: {
    gvkName(accum, o):: file(accum, [typeName(o)], o),
    gvkNsName(accum, o):: file(accum, [typeName(o), std.get(o.metadata, 'namespace', '_')], o),
  },
}
