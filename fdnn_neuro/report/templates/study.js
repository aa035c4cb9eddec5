// The slice browser: the slider and a click on the profile both choose the section shown.
for (const browser of document.querySelectorAll(".browser")) {
  const slider = browser.querySelector("input");
  if (!slider) continue;
  const sections = [...browser.querySelectorAll("section")];
  const profile = browser.querySelector(".profile");
  const show = (chosen) => {
    slider.value = chosen;
    sections.forEach((section, index) => (section.hidden = index !== chosen));
    browser.querySelector(".cursor").style.top = `${sections[chosen].dataset.top}%`;
  };
  slider.addEventListener("input", () => show(Number(slider.value)));
  profile.addEventListener("click", (event) => {
    const box = profile.getBoundingClientRect();
    const top = (100 * (event.clientY - box.top)) / box.height;
    const distances = sections.map((section) => Math.abs(section.dataset.top - top));
    show(distances.indexOf(Math.min(...distances)));
  });
  show(Number(slider.value));
}

// The volume viewer: three cuts through one voxel, with an overlay above a threshold.
for (const viewer of document.querySelectorAll(".viewer")) {
  const { shape, origin, spacing, layers } = JSON.parse(viewer.querySelector("script").textContent);
  const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  for (const layer of layers) {
    [layer.voxels, layer.colours] = [bytes(layer.voxels), bytes(layer.colours)];
  }
  const [chooser, threshold] = [viewer.querySelector("select"), viewer.querySelector("input")];
  const panes = [...viewer.querySelectorAll(".panes canvas")];
  const SIDE = 660;
  const ZERO = 128;
  const scale = (0.92 * SIDE) / Math.max(...shape.map((length, axis) => length * spacing[axis]));
  const offset = ([x, y, z]) => (x * shape[1] + y) * shape[2] + z;
  const inPlane = (normal) => [0, 1, 2].filter((axis) => axis !== normal);
  const extent = (axis) => shape[axis] * spacing[axis] * scale;
  const toPixel = (axis, index) => (SIDE - extent(axis)) / 2 + (index + 0.5) * spacing[axis] * scale;
  const toIndex = (axis, pixel) =>
    Math.max(0, Math.min(shape[axis] - 1, Math.round((pixel - toPixel(axis, 0)) / (spacing[axis] * scale))));
  const print = (value) => String(Number(value.toPrecision(3))).replace("-", "−");

  let [peak, strongest] = [0, -1];
  layers[1].voxels.forEach((level, index) => {
    if (level && Math.abs(level - ZERO) > strongest) [peak, strongest] = [index, Math.abs(level - ZERO)];
  });
  const at = [Math.floor(peak / shape[1] / shape[2]), Math.floor(peak / shape[2]) % shape[1], peak % shape[2]];

  const drawPane = (pane, normal, overlay) => {
    const [across, up] = inPlane(normal);
    const cut = new ImageData(shape[across], shape[up]);
    const voxel = [...at];
    for (voxel[up] = 0; voxel[up] < shape[up]; voxel[up]++) {
      for (voxel[across] = 0; voxel[across] < shape[across]; voxel[across]++) {
        const index = offset(voxel);
        if (!overlay.voxels[index]) continue;
        const layer = Math.abs(overlay.voxels[index] - ZERO) >= threshold.value ? overlay : layers[0];
        const colour = layer.colours.subarray(4 * layer.voxels[index], 4 * layer.voxels[index] + 4);
        cut.data.set(colour, 4 * ((shape[up] - 1 - voxel[up]) * shape[across] + voxel[across]));
      }
    }
    const small = new OffscreenCanvas(cut.width, cut.height);
    small.getContext("2d").putImageData(cut, 0, 0);
    pane.width = pane.height = SIDE;
    const pen = pane.getContext("2d");
    pen.imageSmoothingEnabled = false;
    pen.drawImage(small, (SIDE - extent(across)) / 2, (SIDE - extent(up)) / 2, extent(across), extent(up));
    pen.fillStyle = "#f0e442";
    pen.fillRect(toPixel(across, at[across]) - 1, 0, 2, SIDE);
    pen.fillRect(0, SIDE - toPixel(up, at[up]) - 1, SIDE, 2);
  };

  const draw = () => {
    const overlay = layers[chooser.value];
    panes.forEach((pane, normal) => drawPane(pane, normal, overlay));
    const level = overlay.voxels[offset(at)];
    const value = (shown) => print((overlay.high * (shown - ZERO)) / 127);
    const place = at.map((index, axis) => `${"xyz"[axis]} = ${print(origin[axis] + index * spacing[axis])}`);
    viewer.querySelector("output").textContent =
      `${place.join(", ")} mm: ${level ? `about ${value(level)}` : "outside the mask"}`;
    const [low, high] = viewer.querySelectorAll(".scale span");
    low.textContent = `${overlay.unit}: ${print(overlay.low)}`;
    high.textContent = `${print(overlay.high)}; hidden within ±${value(ZERO + Number(threshold.value))}`;
    const bar = new ImageData(new Uint8ClampedArray(overlay.colours), 256, 1);
    viewer.querySelector(".scale canvas").getContext("2d").putImageData(bar, 0, 0);
  };

  panes.forEach((pane, normal) => {
    const move = (event) => {
      if (!event.buttons) return;
      const [across, up] = inPlane(normal);
      at[across] = toIndex(across, (event.offsetX * SIDE) / pane.clientWidth);
      at[up] = toIndex(up, SIDE - (event.offsetY * SIDE) / pane.clientHeight);
      draw();
    };
    pane.addEventListener("pointerdown", move);
    pane.addEventListener("pointermove", move);
  });
  viewer.addEventListener("input", draw);
  draw();
}
