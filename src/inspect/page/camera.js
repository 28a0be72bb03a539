// Panning and zooming.

const MARGIN = 24;
const LEAST_DRAG = 4;

class Camera {
  x = 0;
  y = 0;
  scale = 1;

  constructor(frame, scene) {
    this.frame = frame;
    this.scene = scene;
    frame.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => this.#drag(event));
  }

  moveBy(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.scene.setAttribute("transform", `translate(${this.x},${this.y}) scale(${this.scale})`);
  }

  zoomBy(factor, x = this.frame.clientWidth / 2, y = this.frame.clientHeight / 2) {
    const ratio = Math.min(3, Math.max(0.02, this.scale * factor)) / this.scale;
    this.scale *= ratio;
    this.moveBy((this.x - x) * (ratio - 1), (this.y - y) * (ratio - 1));
  }

  /** Shows as much of the drawing as `leastScale` allows, from its first box on. */
  fit({ width, height, children: [first] }, leastScale = 0.02) {
    const [across, down] = [this.frame.clientWidth, this.frame.clientHeight];
    const whole = Math.min((across - 2 * MARGIN) / width, (down - MARGIN) / height);
    this.scale = Math.min(1, Math.max(leastScale, whole));
    const middle = first && width * this.scale > across ? first.x + first.width / 2 : width / 2;
    this.x = across / 2 - middle * this.scale;
    this.y = Math.max(-MARGIN, (down - MARGIN - height * this.scale) / 2);
    this.moveBy(0, 0);
  }

  centre(x, y) {
    this.scale = Math.max(this.scale, 0.8);
    this.x = this.frame.clientWidth / 2 - x * this.scale;
    this.y = this.frame.clientHeight / 2 - y * this.scale;
    this.moveBy(0, 0);
  }

  #wheel(event) {
    event.preventDefault();
    const { left, top } = this.frame.getBoundingClientRect();
    if (!event.ctrlKey && !event.metaKey) return this.moveBy(-event.deltaX, -event.deltaY);
    const step = Math.max(-30, Math.min(30, event.deltaY));
    this.zoomBy(Math.exp(-step / 150), event.clientX - left, event.clientY - top);
  }

  #drag(start) {
    if (start.button !== 0) return;
    let last = start;
    const done = new AbortController();
    window.addEventListener("pointermove", (event) => {
      const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (last === start && Math.hypot(dx, dy) < LEAST_DRAG) return;
      // The capture keeps the end of a drag from counting as a click.
      this.frame.setPointerCapture(event.pointerId);
      this.moveBy(dx, dy);
      last = event;
    }, { signal: done.signal });
    for (const end of ["pointerup", "pointercancel"])
      window.addEventListener(end, () => done.abort(), { signal: done.signal });
  }
}
