// Links the data, and ties the drawing, the panel and the controls together.

const FEWEST_AT_FIRST = 14;

/** Replaces positions by the objects that they stand for. */
function link({ nodes, values, marks }) {
  const numbers = new Map();
  nodes.forEach((node, index) => {
    const valuesAt = (positions = []) => positions.map((position) => values[position]);
    numbers.set(node.kind, (numbers.get(node.kind) ?? 0) + 1);
    Object.assign(node, { index, number: numbers.get(node.kind), readers: [], marks: [] });
    node.inputs = valuesAt(node.inputs);
    node.outputs = valuesAt(node.outputs);
    if (node.error === null) node.error = Infinity;  // which JSON cannot hold
    const read = [...node.inputs, ...valuesAt(node.body_results)];
    node.sources = [...new Set(read.map((value) => value?.producer))].filter(Boolean);
    for (const source of node.sources) source.readers.push(node);
    for (const value of node.outputs) if (value) value.producer = node;
  });
  for (const mark of marks) (mark.node = nodes[mark.node])?.marks.push(mark);
  assignPaths(nodes);
}

class Page {
  constructor(data) {
    this.data = data;
    this.camera = new Camera(byId("graph"), byId("scene"));
    document.title = byId("home").textContent = data.title;
    this.#listen();
    if (data.trace) this.#showChart();
    this.#refold();
    const fault = data.nodes.find((node) => node.is_first_fault);
    if (fault) this.reveal(fault);
    this.#showOverview();
  }

  /** Opens the groups around `node`, and selects it. */
  reveal = (node) => {
    if (!node.item) {
      byId("auxiliary").checked = true;
      this.#refold();
    }
    const { item } = node;
    for (let group = item.parent; group; group = group.parent) setOpen(group, true);
    this.#select(item);
    const { x, y } = cornerOf(item);
    this.camera.centre(x + item.width / 2, y + item.height / 2);
  };

  /** A group opens or closes, and its title stays where it was on the screen. */
  #choose = (item) => {
    const before = { ...cornerOf(item), width: item.width };
    if (!item.node) setOpen(item, !item.open);
    this.#select(item);
    const { x, y } = cornerOf(item);
    const { scale } = this.camera;
    this.camera.moveBy((before.x - x + (before.width - item.width) / 2) * scale, (before.y - y) * scale);
    item.element.querySelector(".face").focus({ preventScroll: true });
  };

  #select(item) {
    this.#draw();
    this.selected?.element.classList.remove("selected");
    this.selected = item;
    item.element.classList.add("selected");
    const back = html("button", { class: "back", click: () => this.#showOverview() }, "← Back");
    this.#show(back, item.node ? nodePanel(item.node, this.reveal) : groupPanel(item, this.reveal));
  }

  #draw() {
    if (this.root.isLaidOut) return;
    layOut(this.root, widthOf);
    byId("scene").replaceChildren(svg("g", {}, drawContent(this.root, this.#choose)));
  }

  /** Opens the largest groups until there is something to see. */
  #refold() {
    this.root = fold(this.data.nodes, byId("auxiliary").checked);
    for (let shown = this.root.children; shown.length < FEWEST_AT_FIRST; ) {
      const [largest] = shown.filter((item) => !item.node).sort((a, b) => b.members.length - a.members.length);
      if (!largest || shown.length + largest.children.length > MOST_CHILDREN) break;
      setOpen(largest, true);
      shown = [...shown.filter((item) => item !== largest), ...largest.children];
    }
    this.#draw();
    this.camera.fit(this.root, 0.8);
  }

  #show(...content) {
    byId("panel").replaceChildren(html("div", {}, ...content));
    byId("panel").scrollTop = 0;
  }

  #showOverview() {
    const query = byId("search").value.trim();
    this.found = query ? search(this.data.nodes, query) : [];
    this.nextFound = 0;
    this.#show(query ? resultsPanel(this.found, this.reveal) : summaryPanel(this.data, this.reveal));
  }

  #showChart() {
    const draw = () => drawChart(byId("chart"), this.data.nodes, this.reveal);
    byId("trace").hidden = false;
    byId("trace-title").textContent = this.data.trace;
    window.addEventListener("resize", draw);
    draw();
  }

  #listen() {
    const on = (id, event, act) => byId(id).addEventListener(event, act);
    const goHome = () => {
      byId("search").value = "";
      this.#showOverview();
    };
    on("home", "click", goHome);
    on("search", "input", () => this.#showOverview());
    on("search", "keydown", ({ key }) => {
      if (key === "Enter" && this.found.length > 0) this.reveal(this.found[this.nextFound++ % this.found.length]);
    });
    on("auxiliary", "change", () => this.#refold());
    on("fold", "click", () => this.#refold());
    on("fit", "click", () => this.camera.fit(this.root));
    on("closer", "click", () => this.camera.zoomBy(1.25));
    on("further", "click", () => this.camera.zoomBy(0.8));
    window.addEventListener("keydown", (event) => {
      if (event.key === "Escape") goHome();
      if (event.key !== "/" || event.target === byId("search")) return;
      event.preventDefault();
      byId("search").focus();
    });
  }
}

const data = JSON.parse(byId("data").textContent);
link(data);
new Page(data);
