// Making elements. Whatever comes from the file enters the page here, and only as text.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function byId(id) {
  return document.getElementById(id);
}

function shortened(text, length) {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function errorText(error) {
  if (error === Infinity) return "∞";
  return error === 0 || (error >= 0.01 && error < 10) ? String(Number(error.toPrecision(1))) : error.toExponential(0);
}

function errorLevel(error) {
  return error >= 1e-2 ? "high" : error >= 1e-4 ? "middle" : "low";
}
