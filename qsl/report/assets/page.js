"use strict";

async function unpack(details) {
  const packed = details.querySelector("[data-figures]");
  if (!packed) return;
  const bytes = Uint8Array.from(atob(packed.dataset.figures), (character) => character.charCodeAt(0));
  delete packed.dataset.figures;
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  packed.innerHTML = await new Response(stream).text();
}

function reveal(hash) {
  const details = document.getElementById(hash.slice(1));
  if (details) details.open = true;
}

// A line down all the strips of one view, labelled with the time under the pointer.
function follow(event) {
  const cursor = document.querySelector("output");
  const strip = event.target.closest?.(".strips > svg");
  cursor.hidden = !strip;
  if (!strip) return;
  const axis = strip.parentNode.querySelector(`.axis.${strip.classList[1]}`);
  const across = axis.getBoundingClientRect();
  const length = Number(axis.dataset.length);
  const at = Number(axis.dataset.start) + (length * (event.clientX - across.left)) / across.width;
  const decimals = Math.min(6, Math.max(0, Math.ceil(Math.log10(across.width / length))));
  cursor.dataset.at = at.toFixed(decimals);
  cursor.style.left = `${event.pageX}px`;
  cursor.style.top = `${across.bottom + scrollY}px`;
  cursor.style.height = `${strip.parentNode.getBoundingClientRect().bottom - across.bottom}px`;
}

document.addEventListener("toggle", (event) => event.target.open && unpack(event.target), true);
document.addEventListener("click", (event) => reveal(event.target.closest("a")?.hash ?? ""));
document.addEventListener("pointermove", follow);
reveal(location.hash);
