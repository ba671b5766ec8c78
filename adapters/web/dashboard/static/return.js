// A browser that has logged in goes on to the path that its cookie is for. Storage is per port.
const base = localStorage.getItem("base");
if (base && !location.pathname.startsWith("/d/") && !document.getElementById("wrong")) {
  location.replace(base + document.getElementById("next").value + location.hash);
}
