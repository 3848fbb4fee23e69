// The helpers that programs written for jsonnet-controller expect under this name.
{
  // The last element of a URL's path, up to its first dot.
  urlToDefaultName(url):: std.splitLimit(std.reverse(std.split(url, '/'))[0], '.', 1)[0],

  nullOrIsType(value, type):: std.member(['null', type], std.type(value)),

  notExistsOrType(object, key, type):: if std.objectHas(object, key) then std.type(object[key]) == type else true,

  helmTemplate(name, chart, opts)::
    local objects = std.native('helmTemplate')(name, chart, opts);
    if std.isString(objects) then std.parseJson(objects) else objects,
}
