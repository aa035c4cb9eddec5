// Each figure can be saved as the vector file that the page shows.
for (const image of document.querySelectorAll(".figure img")) {
  const link = Object.assign(document.createElement("a"), { href: image.src, textContent: "SVG" });
  link.download = `${image.alt}.svg`;
  link.title = "Save this figure as a vector file";
  link.addEventListener("click", (event) => event.stopPropagation());
  image.after(link);
}

// On paper, a long table repeats its first row, and every folded section is open.
for (const table of document.querySelectorAll("table")) {
  const [heading] = table.rows;
  table.createTHead().append(heading);
  table.classList.toggle("short", table.rows.length <= 25);
}
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...folded, ...document.querySelectorAll("details:not([open])")];
  for (const section of folded) section.open = true;
});
addEventListener("afterprint", () => {
  for (const section of folded.splice(0)) section.open = false;
});
