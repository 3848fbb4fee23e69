const filter = document.getElementById('filter');
function show() {
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const item of document.querySelectorAll('.item')) {
    const text = item.textContent.toLowerCase();
    item.hidden = !words.every(word => text.includes(word));
  }
}
function readAddress() {
  filter.value = decodeURIComponent(location.hash.slice(1));
  show();
}
filter.addEventListener('input', show);
addEventListener('hashchange', readAddress);
readAddress();
