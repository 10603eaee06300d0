"use strict";

function reveal(hash) {
  const details = document.getElementById(hash.slice(1));
  if (details) details.open = true;
}

document.addEventListener("click", (event) => reveal(event.target.closest("a")?.hash ?? ""));
reveal(location.hash);
