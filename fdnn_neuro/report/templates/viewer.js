// The volume viewer: three cuts through one voxel, with an overlay above a threshold.
const SIDE = 660;
const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowDown: [1, -1], ArrowUp: [1, 1], PageDown: [2, -1], PageUp: [2, 1] };
const print = (value, digits = 3) => String(Number(value.toPrecision(digits))).replace("-", "−");
const inPlane = (normal) => [0, 1, 2].filter((axis) => axis !== normal);
const unpack = (text) => {
  const bytes = new Blob([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))]);
  return new Response(bytes.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
};

for (const viewer of document.querySelectorAll(".viewer")) {
  const { shape, origin, spacing, mask, levels, layers } = JSON.parse(viewer.querySelector("script").textContent);
  // The layers hold only the mask's voxels. This gives each voxel's place among them, or -1.
  let count = 0;
  const places = Int32Array.from(new Uint8Array(await unpack(mask)), (inside) => (inside ? count++ : -1));
  for (const layer of layers) {
    layer.voxels = new Uint16Array(await unpack(layer.voxels));
    layer.colours = new Uint8ClampedArray(await unpack(layer.colours));
  }
  const [chooser, threshold] = [viewer.querySelector("select"), viewer.querySelector("[type=range]")];
  const fields = [...viewer.querySelectorAll("[type=number]")];
  const panes = [...viewer.querySelectorAll(".panes canvas")];
  const peaks = [...document.querySelectorAll("[data-peak]")];
  const scale = (0.92 * SIDE) / Math.max(...shape.map((length, axis) => length * spacing[axis]));
  const placeOf = ([x, y, z]) => places[(x * shape[1] + y) * shape[2] + z];
  const extent = (axis) => shape[axis] * spacing[axis] * scale;
  const toPixel = (axis, index) => (SIDE - extent(axis)) / 2 + (index + 0.5) * spacing[axis] * scale;
  const within = (axis, index) => Math.max(0, Math.min(shape[axis] - 1, Math.round(index)));
  const fromPixel = (axis, pixel) => within(axis, (pixel - toPixel(axis, 0)) / (spacing[axis] * scale));
  const fromMillimetres = (position, axis) => within(axis, (position - origin[axis]) / spacing[axis]);
  const atPeak = (row) => row.dataset.peak.split(" ").map(fromMillimetres);
  let at = peaks.length ? atPeak(peaks[0]) : shape.map((length) => length >> 1);

  const drawPane = (pane, normal, overlay) => {
    const [across, up] = inPlane(normal);
    const cut = new ImageData(shape[across], shape[up]);
    const voxel = [...at];
    for (voxel[up] = 0; voxel[up] < shape[up]; voxel[up]++) {
      for (voxel[across] = 0; voxel[across] < shape[across]; voxel[across]++) {
        const place = placeOf(voxel);
        if (place < 0) continue;
        const size = Math.abs((2 * overlay.voxels[place]) / levels - 1);
        const layer = size > threshold.value / 100 ? overlay : layers[0];
        const shade = 4 * (layer.voxels[place] >> 8);
        cut.data.set(layer.colours.subarray(shade, shade + 4), 4 * ((shape[up] - 1 - voxel[up]) * shape[across] + voxel[across]));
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

  const draw = (event) => {
    const overlay = layers[chooser.value];
    panes.forEach((pane, normal) => drawPane(pane, normal, overlay));
    const position = at.map((index, axis) => Number((origin[axis] + index * spacing[axis]).toFixed(2)));
    fields.forEach((field, axis) => field === event?.target || (field.value = position[axis]));
    const place = placeOf(at);
    const value = place < 0 ? "outside the mask" : print(overlay.high * ((2 * overlay.voxels[place]) / levels - 1));
    const words = position.map((millimetres, axis) => `${"xyz"[axis]} = ${print(millimetres, 5)}`);
    viewer.querySelector("output").textContent = `${words.join(", ")} mm: ${value}`;
    const [low, high] = viewer.querySelectorAll(".scale span");
    low.textContent = `${overlay.unit}: ${print(overlay.low)}`;
    high.textContent = `${print(overlay.high)}; hidden within ±${print((overlay.high * threshold.value) / 100)}`;
    viewer.querySelector(".scale canvas").getContext("2d").putImageData(new ImageData(overlay.colours, 256, 1), 0, 0);
  };

  panes.forEach((pane, normal) => {
    const [across, up] = inPlane(normal);
    const point = (event) => {
      if (!event.buttons) return;
      at[across] = fromPixel(across, (event.offsetX * SIDE) / pane.clientWidth);
      at[up] = fromPixel(up, SIDE - (event.offsetY * SIDE) / pane.clientHeight);
      draw();
    };
    pane.addEventListener("pointerdown", point);
    pane.addEventListener("pointermove", point);
    pane.addEventListener("keydown", (event) => {
      if (!(event.key in MOVES)) return;
      const [direction, step] = MOVES[event.key];
      const axis = [across, up, normal][direction];
      at[axis] = within(axis, at[axis] + step);
      event.preventDefault();
      draw();
    });
  });
  fields.forEach((field, axis) => {
    field.addEventListener("input", () => field.value && (at[axis] = fromMillimetres(field.value, axis)));
    field.addEventListener("change", () => draw());
  });
  for (const row of peaks) {
    row.addEventListener("click", () => {
      [at, chooser.value] = [atPeak(row), 1];
      draw();
      viewer.scrollIntoView({ block: "nearest" });
    });
  }
  viewer.addEventListener("input", draw);
  addEventListener("pageshow", draw);
  draw();
}
