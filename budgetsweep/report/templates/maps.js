const REGIONS = ["easy", "ambiguous", "hard"];
const SHAPES = ["m-2 0a2 2 0 1 0 4 0a2 2 0 1 0-4 0", "m-1.8-1.8h3.6v3.6h-3.6z", "m0-2.4l2.3 4h-4.6z"];
const [LEFT, RIGHT, TOP, BOTTOM] = [46, 288, 26, 256];
const tooltip = document.getElementById("tooltip");

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function drawMap(parent, map, data) {
  const svg = add(parent, "svg", { viewBox: "0 0 300 296", role: "img", "aria-label": map.title });
  const x = (variability) => LEFT + ((RIGHT - LEFT) * variability) / data.widest;
  const y = (confidence) => BOTTOM - (BOTTOM - TOP) * confidence;
  const label = (text, attributes) => add(svg, "text", { "text-anchor": "middle", ...attributes }, text);
  label(map.title, { x: 167, y: 15, "font-weight": 600, "font-size": 13 });
  label("Variability (SD of probability)", { x: 167, y: 290 });
  label("Confidence (mean probability)", { transform: "translate(11 141) rotate(-90)" });
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    add(svg, "path", { d: `M${LEFT} ${y(share)}H${RIGHT}`, stroke: "#e3e6ea" });
    label(share, { x: LEFT - 5, y: y(share) + 4, "text-anchor": "end" });
    const variability = share * data.widest;
    label(variability.toFixed(data.widest < 0.1 ? 3 : 2), { x: x(variability) - 4 * share, y: 272 });
  }
  REGIONS.forEach((_, region) => {
    const marks = map.points.filter((point) => point[3] === region);
    const d = marks.map((point) => `M${x(point[1])} ${y(point[2])}${SHAPES[region]}`).join("");
    add(svg, "path", { d, fill: COLOURS[region], opacity: 0.7 });
  });
  const ring = add(svg, "circle", { r: 5, cx: -9, fill: "none", stroke: "#000" });

  function hide() {
    tooltip.hidden = true;
    ring.setAttribute("cx", -9);
  }
  function show(event) {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    const distance = (point) => Math.hypot(x(point[1]) - at.x, y(point[2]) - at.y);
    const nearest = map.points.reduce((a, b) => (distance(a) < distance(b) ? a : b));
    if (distance(nearest) > 15) return hide();
    const [item, variability, confidence, region, gold] = nearest;
    tooltip.textContent = `${data.texts[item].join("\n")}\n\n${data.classes[gold]} · ${REGIONS[region]}`;
    tooltip.hidden = false;
    tooltip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 8))}px`;
    tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 8)}px`;
    ring.setAttribute("cx", x(variability));
    ring.setAttribute("cy", y(confidence));
  }
  svg.addEventListener("pointermove", show);
  svg.addEventListener("click", show);
  svg.addEventListener("pointerleave", hide);
}

for (const figure of document.querySelectorAll(".data-maps")) {
  const data = JSON.parse(figure.querySelector("script").textContent);
  for (const map of data.maps) drawMap(figure.querySelector(".maps"), map, data);
}
