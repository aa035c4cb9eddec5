// The slice browser: the slider and a click on the profile both choose the section shown.
for (const browser of document.querySelectorAll(".browser")) {
  const slider = browser.querySelector("input");
  if (!slider) continue;
  const sections = [...browser.querySelectorAll("section")];
  const profile = browser.querySelector(".profile");
  const show = () => {
    const chosen = sections[slider.value];
    for (const section of sections) section.hidden = section !== chosen;
    browser.querySelector(".cursor").style.top = `${chosen.dataset.top}%`;
    browser.querySelector("output").textContent = chosen.dataset.result;
  };
  const reveal = () => sections[slider.value].querySelector(".row").scrollIntoView({ block: "nearest" });
  slider.addEventListener("input", show);
  slider.addEventListener("change", reveal);
  profile.addEventListener("click", (event) => {
    const box = profile.getBoundingClientRect();
    const top = (100 * (event.clientY - box.top)) / box.height;
    const distances = sections.map((section) => Math.abs(section.dataset.top - top));
    slider.value = distances.indexOf(Math.min(...distances));
    show();
    reveal();
  });
  addEventListener("pageshow", show);
  show();
}
