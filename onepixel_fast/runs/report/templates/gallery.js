const filters = document.getElementById("filters");
const cards = [...document.getElementById("gallery").children];

function applyFilters() {
  const chosen = [...filters.querySelectorAll("select")].filter((select) => select.value !== "");
  for (const card of cards) {
    card.hidden = !chosen.every((select) => card.dataset[select.name] === select.value);
  }
  const shown = cards.filter((card) => !card.hidden).length;
  document.getElementById("shown").value = `${shown} of ${cards.length} shown`;
}

document.getElementById("skip").onclick = () => document.getElementById("findings").scrollIntoView();
filters.addEventListener("change", applyFilters);
applyFilters();
